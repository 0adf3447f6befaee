"""Which server gets each request that user code sends to the recorder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from eval_assets.calls.pricing import Pricing
from eval_assets.core.errors import InputError
from eval_assets.core.secrets import Secrets
from eval_assets.core.settings import ModelConfig, Price, TargetConfig
from eval_assets.providers.endpoints import MAKERS, Maker, hosted_identity
from eval_assets.providers.forwarding import Api

FIRST_MODEL = "generation"  # the name of a pricing
OTHER_MODEL = "generation by another model"  # one that is defined under `models` adds its id


@dataclass(frozen=True)
class Route:
    """A model that the code may ask for, and the entry under `models` whose server and key it gets."""

    model: str
    name: str
    config: ModelConfig
    server: tuple[str, str | None]  # as it stands in a call's key
    pricing: str
    price: Price | None
    is_named: bool  # by `record_calls` itself

    @classmethod
    def to(cls, name: str, config: ModelConfig, is_named: bool) -> "Route":
        """Give the route of a hosted model to its own server."""
        assert config.model
        identity = hosted_identity(config)
        server = identity["endpoint"], identity.get("routing")
        pricing = f"{OTHER_MODEL} {config.model}"
        return cls(config.model, name, config, server, pricing, config.price, is_named)

    @property
    def maker(self) -> Maker:
        return MAKERS[self.config.api]

    def shared_with(self, model: str) -> "Route":
        """Give the route of a model that has no entry under `models`, on this one's server."""
        return replace(self, model=model, pricing=OTHER_MODEL, price=None, is_named=False)


def routes_of(target: TargetConfig, models: Mapping[str, ModelConfig]) -> tuple[Route, ...]:
    """List the routes of the models under `record_calls`, and then of those under `models`."""
    first, *others = [Route.to(name, models[name], is_named=True) for name in target.recorded]
    named = [replace(first, pricing=FIRST_MODEL), *others]
    routes = list(named)
    for name in target.models:
        if name not in models:
            routes += [host.shared_with(name) for host in named]
        elif models[name].model:
            own = Route.to(name, models[name], is_named=False)
            host = next((each for each in named if _shares_server(own, each)), own)
            routes.append(replace(own, name=host.name, config=host.config, server=host.server))
    return tuple(routes)


def route_for(routes: Sequence[Route], api: Api, model: str) -> Route:
    """Find where a request goes. An embedding model needs no mention."""
    usable = [route for route in routes if route.maker is api.maker]
    if found := next((route for route in usable if route.model == model), None):
        return found
    if api.gives == "vectors" and (host := next((route for route in usable if route.is_named), None)):
        return host.shared_with(model)
    asked = f'the code asked for the model "{Secrets().scrub(model)}"'
    if other := next((route for route in routes if route.model == model), None):
        wanted = next(name for name, maker in MAKERS.items() if maker is api.maker)
        problem = f"{asked} by another API than that of `{other.name}`. Give the model `api: {wanted}`."
    else:
        named = ", ".join(f'"{route.model}"' for route in routes if route.is_named)
        cure = "Correct one of them, or list the other under `record_calls` or `target.models`."
        problem = f"{asked}, but `record_calls` names {named}. {cure}"
    raise InputError(problem, file="evals.yaml")


def other_pricings(first: Pricing, routes: Sequence[Route]) -> dict[str, Pricing]:
    """Name the pricings of all models but the first that `record_calls` names."""
    own = {
        route.pricing: Pricing(route.price, route.server[0], route.model, route.config.concurrency)
        for route in reversed(routes[1:])
    }
    return own | {OTHER_MODEL: replace(first, price=None, model=None)}


def _shares_server(guest: Route, host: Route) -> bool:
    """Whether an entry only gives a price to another model on a recorded model's server."""
    config = guest.config
    has_access = config.api_key_env or config.headers or config.query or config.cloud
    return guest.maker is host.maker and not has_access and config.base_url in (None, host.config.base_url)
