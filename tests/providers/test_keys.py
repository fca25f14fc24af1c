"""Keys and prompts reach only their own host."""

import pytest

import lineage_dagster as ld
from lineage_dagster.providers.credentials import headers_to_withhold, key_variable_for
from lineage_dagster.spec.dialects import DIALECTS
from lineage_dagster.testing import ModelServer, Reply

pytestmark = pytest.mark.quick

PREFIXES = sorted({dialect.prefix for dialect in DIALECTS.values()})


@pytest.fixture
def other(monkeypatch):
    """A second host, with every provider's secrets in the environment."""
    for prefix in PREFIXES:
        monkeypatch.setenv(f"{prefix}_API_KEY", f"SECRET-key-of-{prefix}")
        monkeypatch.setenv(f"{prefix}_CUSTOM_HEADERS", f"X-Team: SECRET-header-of-{prefix}")
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, f"SECRET-{name}")
    with ModelServer() as running:
        yield running


def model_at(server, api, **options):
    return server.model(api=api, provider=server.url, **options)


def secrets_in(server):
    values = (value.split()[-1] for request in server.requests for value in request.headers.values())
    return {value.removeprefix("SECRET-") for value in values if "SECRET" in value}


def own_secrets(prefix):
    further = {"OPENAI": {"header-of-OPENAI", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"}}
    further["ANTHROPIC"] = {"header-of-ANTHROPIC"}
    return {f"key-of-{prefix}", *further.get(prefix, ())}


@pytest.mark.parametrize("api", [None, *DIALECTS])
def test_a_second_host_and_a_fallback_get_nothing_of_the_first(work, server, other, monkeypatch, api):
    prefix = DIALECTS[api or "chat"].prefix
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv(f"{prefix}_BASE_URL", server.url)
    server.script(Reply(refusal="No."))
    recovery = ld.Recovery(0, 0, fallback=model_at(other, api))
    work.materialize(
        ld.llm_asset("falls_back", prompt="One", model=model_at(server, api), recovery=recovery),
        ld.llm_asset("elsewhere", prompt="Two", model=model_at(other, api)),
    )
    assert (server.prompts, sorted(other.prompts)) == (["One"], ["One", "Two"])
    assert (secrets_in(server), secrets_in(other)) == (own_secrets(prefix), set())


@pytest.mark.parametrize("api", DIALECTS)
def test_a_key_that_is_named_goes_alone(work, server, other, monkeypatch, api):
    for prefix in PREFIXES:
        monkeypatch.setenv(
            f"{prefix}_CUSTOM_HEADERS", "authorization: Bearer SECRET-a\nX-API-KEY: SECRET-b\nx-own: SECRET-c"
        )
    model = model_at(other, api, api_key_env="OPENAI_API_KEY", headers={"X-Own": "mine"})
    work.materialize(ld.llm_asset("a", prompt="Hi", model=model))
    assert secrets_in(other) == {"key-of-OPENAI"}
    assert other.requests[0].headers["x-own"] == "mine"


def test_a_scripts_client_and_embeddings_follow_the_same_rule(work, server, other):
    @ld.function_asset(model=model_at(other, None))
    def script(llm):
        llm.client().embeddings.create(model="text-embedding-3-small", input="Hi")
        return llm.client().responses.create(model="gpt-6-luna", input="Hi").output_text

    work.materialize(script)
    assert (len(other.requests), secrets_in(other)) == (2, set())


@pytest.mark.parametrize("api", sorted(DIALECTS.keys() - {"chat", "responses"}))
def test_openais_address_is_not_another_providers(server, other, api):
    model = ld.Model("m", api=api)
    assert model.base_url == DIALECTS[api].url
    assert key_variable_for(model) == DIALECTS[api].key_variable
    assert "X-Team" in headers_to_withhold(model, model.url) or api == "anthropic"


@pytest.mark.parametrize(
    ("url", "variable"),
    [
        ("https://api.openai.com/v1", "OPENAI_API_KEY"),
        ("https://eu.api.openai.com/v1", "OPENAI_API_KEY"),
        ("http://api.openai.com/v1", None),
        ("https://api.openai.com.example.invalid/v1", None),
        ("https://mine.openai.azure.com/openai/v1", None),
        ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
        ("http://gpu.example.invalid:11434/v1", None),
    ],
)
def test_which_key_an_address_may_see(monkeypatch, url, variable):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    assert key_variable_for(ld.Model("m", base_url=url)) == variable


def test_openais_variables_may_name_another_provider_together(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://api.groq.com/openai/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "for-groq")
    assert key_variable_for(ld.Model("m")) == "OPENAI_API_KEY"


def test_a_redirect_to_another_port_is_not_followed(work, server, other):
    server.script(Reply(status=307, headers={"Location": f"{other.url}/chat/completions"}))
    assert "307" in work.failure(ld.llm_asset("a", prompt="Hi", model=server.model()))
    assert other.requests == []


def test_a_host_that_wants_a_key_says_how_to_give_it_one(work, server, other):
    other.script(Reply(status=401))
    assert "api_key_env=" in work.failure(ld.llm_asset("a", prompt="Hi", model=model_at(other, None)))
