"""Suites that call an address which means something else on another machine. Each site samples those itself."""

from collections.abc import Iterator
from typing import Any

from eval_assets.calls.cache import Sample
from eval_assets.providers.endpoints import is_private
from eval_assets.runs.connections import measuring_models
from eval_assets.runs.suite import Suite
from eval_assets.store.store import Store


def series_of(store: Store, suite: Suite, *beside: Suite | None) -> str:
    """Give the name under which a suite's samples are listed, where they also serve the suites `beside` it."""
    is_own = any(map(_calls_a_private_address, filter(None, (suite, *beside))))
    return store.sites.series(suite.name) if is_own else suite.name


def first_sample(store: Store, suite: Suite) -> Sample:
    """Give the sample of the calls that belong to no run, such as a calibration's."""
    return Sample(store.sites.first_number() if _calls_a_private_address(suite) else 0)


def _calls_a_private_address(suite: Suite) -> bool:
    return any(is_private(each["endpoint"]) for each in _called(suite) if "endpoint" in each)


def _called(suite: Suite) -> Iterator[dict[str, Any]]:
    """The identities of the target, of the models that its code uses, and of those that measure it."""
    yield suite.subject.model
    yield from (model for model in suite.subject.model.get("models", ()) if isinstance(model, dict))
    yield from (model for _, model in measuring_models(suite.yardstick))
