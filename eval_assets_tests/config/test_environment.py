import pytest

from eval_assets.core.secrets import without_secrets


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ROUTING_KEY", "big"),
        ("X-Routing-Key", "pool-a1b2c3d4e5"),
        ("SORT_KEY", "created_at"),
        ("FEATURE_KEY", "claude-3-5-sonnet-20241022"),
        ("X-Tier-Token", "gold"),
        ("URL", "http://localhost:8000?user=a@example.com"),
        ("MODEL", "gpt-4o"),
        ("MAX_TOKENS", "4096"),
        ("EOS_TOKEN", "<|endoftext|>"),
        ("AUTH_MODE", "strict"),
        ("USE_API_KEY", "true"),
        ("PWD", "/tmp/tmpa1b2c3d4/app"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/app/account.json"),
        ("API_URL", "https://example.com:8443/v1?code=fr&user=a@example.com"),
    ],
)
def test_a_setting_is_no_secret(name, value):
    assert without_secrets(name, value) == value


@pytest.mark.parametrize(
    ("name", "value", "left"),
    [
        ("OPENAI_API_KEY_PROD", "sk-abc", "[secret]"),
        ("ACME_KEY", "9f8e7d6c5b4a", "[secret]"),
        ("PGPASSWORD", "hunter2", "[secret]"),
        ("Authorization", "Bearer abc", "[secret]"),
        ("ANYTHING", "ghp_" + "a1B2" * 9, "[secret]"),
        ("DATABASE_URL", "postgres://app:postgres@db/postgres", "postgres://app:[secret]@db/postgres"),
        ("DSN", "host=db password=hunter2 port=5", "host=db password=[secret] port=5"),
        ("URL", "https://example.com/?v=2&api_key=abc", "https://example.com/?v=2&api_key=[secret]"),
    ],
)
def test_only_the_secret_part_of_a_value_is_blanked(name, value, left):
    assert without_secrets(name, value) == left
