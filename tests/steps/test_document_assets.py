"""Documents and images as assets."""

import base64
import json
import shutil

import pytest

import lineage_dagster as ld
from lineage_dagster.engine.documents import readings
from lineage_dagster.providers import images, tokens
from lineage_dagster.spec.request import Request, RequestSettings
from tests.support.documents import PLACE, located_photo, pdf, picture, word
from tests.support.tickets import calls_to_update
from tests.support.workspace import failures, states

PROJECT = """
docs = ld.document_asset("docs", "sources/**/*", chunk_size=500)
prompt = "{{ row.text }}{{ row.image }}"
gists = ld.llm_map_asset("gists", over="docs", id_column="id", prompt=prompt, model=model)
defs = ld.definitions([docs, gists])
"""


@pytest.fixture
def parsed(monkeypatch):
    suffixes, read = [], readings.read_document
    monkeypatch.setattr(readings, "read_document", lambda *given: suffixes.append(given[1]) or read(*given))
    return suffixes


@pytest.fixture
def folder(work):
    work.write("sources/a.pdf", pdf(["The roof leaks.", None, picture()]))
    work.write("sources/in/b.docx", word(["# Walls", "The wall stands."]))
    work.write("sources/in/~$b.docx", b"lock")
    work.write("sources/.DS_Store", b"\0")
    work.define(PROJECT)


def images_sent(request):
    urls = [
        text for text in json.dumps(request.body).split('"') if text.startswith("data:") or len(text) > 150
    ]
    return [base64.b64decode(url.rpartition(",")[2]) for url in urls]


def test_a_file_is_parsed_once_and_the_same_words_cost_nothing(work, server, folder, parsed):
    assert calls_to_update(work, server) == 3
    rows = work.json("show", "docs")["value"]
    assert [
        (row["path"], row["page"], row["heading"], row["position"], bool(row["image"])) for row in rows
    ] == [
        ("a.pdf", 1, "", 1, False),
        ("a.pdf", 2, "", 2, True),
        ("in/b.docx", None, "Walls", 1, False),
    ]
    assert "The roof leaks." in server.prompts and parsed == [".pdf", ".docx"]
    work.write("sources/a.pdf", pdf(["The roof leaks.", None, picture()], title="Saved again"))
    work.write("sources/in/b.docx", word(["# Walls", "The wall stands."], bold=True))
    assert states(work, only_stale=True) == {}
    work.write("sources/c.txt", "A third.")
    assert calls_to_update(work, server) == 1
    assert parsed == [".pdf", ".docx", ".pdf", ".docx", ".txt"]


def test_a_bundle_holds_the_first_reading_and_its_images(work, server, folder, parsed, monkeypatch):
    work.update()
    work.write("sources/in/b.docx", word(["# Walls", "The wall stands."], bold=True))
    work.update()
    work.lineage("export", "bundle")
    before = work.artifacts()
    for name in ("artifacts", ".lineage"):
        shutil.rmtree(work.root / name)
    parsed.clear()
    work.lineage("import", "bundle")
    with monkeypatch.context() as replaying:
        replaying.setenv("LINEAGE_MODE", "replay")
        work.update()
    assert parsed == [] and work.artifacts() == before
    work.lineage("verify")
    work.lineage("reroll", "gists", "--row", work.json("show", "docs")["value"][1]["id"])
    assert images_sent(server.requests[-1])[0].startswith(b"\xff\xd8")


def test_every_bad_file_is_named_before_any_call(work, server, folder):
    work.write("sources/locked.pdf", pdf(["x"], password="p"))
    work.write("sources/sheet.xyz", "?")
    said = work.lineage("run", status=1).output
    assert "locked.pdf is encrypted" in said and "sheet.xyz is in no known format" in said
    assert server.requests == []
    assert 'use the pattern "sources/**/*.{docx,pdf}"' in said
    (work.root / "sources/locked.pdf").unlink()
    work.define(PROJECT.replace("**/*", "**/*.{docx,pdf}"))
    assert calls_to_update(work, server) == 3


def test_an_empty_file_and_a_prompt_that_prints_the_page_get_warnings(work, folder):
    work.write("sources/empty.md", "\n")
    work.define(PROJECT.replace("{{ row.text }}{{ row.image }}", "{{ row }}"))
    said = work.lineage("run").output
    assert "no text and no picture in empty.md" in said and "prints `page`" in said
    assert "prints `page`" in str(work.materialize(*work.assets()).get_asset_materialization_events())


def test_without_a_chunk_size_a_document_is_one_row_and_a_file_is_its_text(work, folder):
    docs, sources = ld.document_asset("docs", work.root / "sources/**/*"), work.root / "sources"
    result = work.materialize(
        docs, ld.file_asset("b", sources / "in/b.docx"), ld.file_asset("a", sources / "a.pdf")
    )
    assert result.output_for_node("docs")["id"].tolist() == ["a.pdf", "in/b.docx"]
    assert result.output_for_node("b") == "# Walls\n\nThe wall stands."
    assert result.output_for_node("a") == ["The roof leaks.", *result.output_for_node("docs")["image"][0]]


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
@pytest.mark.parametrize("batch", [False, True])
def test_an_image_goes_as_an_image_and_is_keyed_by_its_bytes(work, server, api, batch):
    model = server.model(api=api, base_url=server.url.removesuffix("/v1" * (api == "anthropic")))

    def run(name, data):
        photos = ld.document_asset("photos", work.write(name, data))
        prompt = "What is {{ row.image }} of?"
        work.materialize(
            photos,
            ld.llm_map_asset("seen", over=photos, id_column="id", prompt=prompt, model=model, batch=batch),
        )

    run("one.png", picture())
    [request] = server.requests
    content = (request.body.get("messages") or request.body["input"])[0]["content"]
    assert ["image" in part["type"] for part in content] == [False, True, False]
    assert images_sent(request) == [picture()]
    run("renamed.png", picture())
    assert len(server.requests) == 1
    run("renamed.png", picture("blue"))
    assert len(server.requests) == 2


@pytest.mark.parametrize("batch", [False, True])
def test_no_picture_is_sent_with_its_place(work, server, batch):
    for form in ("JPEG", "PNG", "WEBP", "GIF"):
        work.write(f"sources/small.{form.lower()}", located_photo(form))
    work.write("sources/large.jpg", located_photo(size=(2100, 20)))
    work.write("sources/scan.docx", word([located_photo(colour="blue")]))
    work.define(PROJECT.replace("model=model", f"model=model, batch={batch}"))
    work.update()
    sent = [data for request in server.requests for data in images_sent(request)]
    assert len(sent) == 6 and not any(PLACE in data for data in sent)


def test_a_photo_that_was_once_sent_whole_keeps_its_answer_and_is_not_sent_so_again(
    work, server, monkeypatch
):
    work.write("sources/photo.jpg", located_photo())
    work.define(PROJECT)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(images, "without_metadata", lambda data: data)
        work.update()
    work.materialize(*work.assets())
    [first] = server.requests
    assert images_sent(first) == [located_photo()]
    work.lineage("reroll", "gists", "--row", work.json("show", "docs")["value"][0]["id"])
    assert images_sent(server.requests[1]) == [picture(form="JPEG")]


def test_a_photo_that_a_function_encodes_itself_loses_its_place_too(work, server, model):
    url = f"data:image/jpeg;base64,{base64.b64encode(located_photo()).decode()}"

    @ld.function_asset(model=model)
    def asked(llm):
        return llm.ask([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}])

    work.materialize(asked)
    assert images_sent(server.requests[0]) == [picture(form="JPEG")]


def test_an_image_is_stored_once_and_reaches_the_model_through_python_too(work, server, model):
    photo = ld.file_asset("photo", work.write("photo.png", picture()))

    @ld.function_asset(model=model)
    def asked(llm, photo):
        return llm.ask([{"role": "user", "content": [{"type": "text", "text": "Look"}, photo]}])

    @ld.function_asset()
    def nested(photo):
        return {"caption": "A dot", "photo": photo}

    work.materialize(photo, asked, nested, ld.llm_asset("said", prompt="Read {{ nested }}", model=model))
    assert [images_sent(request) for request in server.requests] == [[picture()]] * 2
    stored = b"".join(path.read_bytes() for path in work.root.glob(".lineage/store.db*"))
    assert base64.b64encode(picture())[:60] not in stored


def test_text_that_describes_an_image_stays_text(work, server, model):
    photo = ld.file_asset("photo", work.write("photo.png", picture()))
    text = json.dumps(work.materialize(photo).output_for_node("photo"))
    work.materialize(work.source("notes", text), ld.llm_asset("said", prompt="{{ notes }}", model=model))
    assert server.requests[0].body["messages"][0]["content"] == text


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"prompt": "{{ photo | upper }}"}, "filter for text"),
        ({"prompt": "Hi", "system": "{{ photo }}"}, "system message"),
    ],
)
def test_an_image_where_none_can_go_is_refused(work, model, options, said):
    photo = ld.file_asset("photo", work.write("photo.png", picture()))
    assert said in work.failure(photo, ld.llm_asset("said", model=model, **options))


def test_a_new_image_is_never_revised_by_words(work, server, model):
    said = ld.llm_asset("said", prompt="Describe {{ photo }}", model=model, revise=True)
    for colour in ("red", "blue"):
        work.materialize(ld.file_asset("photo", work.write("photo.png", picture(colour))), said)
    assert [len(request.body["messages"]) for request in server.requests] == [1, 1]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("name", "expected"),
    [("gpt-5.6", 32 * 24), ("gpt-5-mini", 1245), ("gpt-4o", 85 + 4 * 170), ("claude-opus-4-7", 37 * 28)],
)
def test_an_image_is_priced_and_capped_by_its_size(name, expected):
    def request(*parts):
        return Request(RequestSettings(ld.Model(name)), [{"role": "user", "content": list(parts)}])

    image = {"type": "image", "digest": "0" * 64, "media_type": "image/png", "width": 1024, "height": 768}
    assert 0 <= tokens.estimate_request(request(image)) - expected < 15
    assert expected < tokens.most_in_request(request(image)) < 3000
    inline = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 10**6}}
    assert tokens.most_in_request(request(inline)) < 30_000


def test_a_prompt_that_would_get_nothing_of_a_scan_stops_before_it_pays(work, server, model, folder):
    def gists(name, prompt, over="docs", **options):
        return ld.llm_map_asset(
            name, over=over, id_column="id", prompt=prompt, model=model, column_prefix=name, **options
        )

    docs = ld.document_asset("docs", work.root / "sources/**/*", chunk_size=500)
    summary = ld.llm_reduce_asset(
        "summary",
        over=docs,
        id_column="id",
        prompt="{% for r in rows %}{{ r.text }}{% endfor %}",
        combine="{{ parts }}",
        model=model,
    )
    said = failures(
        work.materialize(docs, gists("blind", "{{ row.path }}: {{ row.text }}"), summary, succeed=False)
    )
    assert said.keys() == {"blind", "summary"} and not server.requests
    assert all(
        "1 row with a picture" in text and "`row.image`" in text and "a.pdf#" in text
        for text in said.values()
    )
    work.materialize(
        docs,
        gists("names", "{{ row.path }}"),
        gists("texts", "{{ row.text }}", where="row.text"),
        gists("seen", "{{ row.text }}{{ row.image }}"),
        gists("checked", "Is {{ row.seenoutput }} true? {{ row.text }}", over="seen"),
    )
