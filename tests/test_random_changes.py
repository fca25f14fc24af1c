"""Seeded properties over random graphs and sequences of changes."""

import json
import random

import dagster as dg
import pytest

from lineage_dagster.project import running
from lineage_dagster.project.project import Project
from tests.support.random_graphs import RandomGraph, deterministic, respond


def run(defs, instance):
    with Project(defs) as project:
        project.instance = instance
        return running.run(project, None, None, running.Listener())


def texts_in(work, graph):
    return {**graph.sources, **{name: work.artifact(f"{name}.md") for name in graph.steps}}


@pytest.mark.parametrize("seed", range(4))
def test_results_match_a_run_from_scratch_and_no_request_repeats(work, server, monkeypatch, tmp_path, seed):
    server.respond = respond
    graph = RandomGraph(random.Random(seed), with_python=seed % 2)
    with dg.DagsterInstance.ephemeral() as instance:
        for _ in range(8):
            run(graph.definitions(work), instance)
            texts = texts_in(work, graph)
            for name, step in graph.steps.items():
                assert texts[name] == deterministic(step.model, step.seed, graph.prompt(name, texts))
            graph.mutate()
        run(graph.definitions(work), instance)
        sent = [json.dumps(request.body) for request in server.requests]
        assert len(sent) == len(set(sent))

        scratch = type(work)(tmp_path / "scratch")
        monkeypatch.setenv("LINEAGE_ROOT", str(scratch.root))
        run(graph.definitions(scratch), instance)
    assert texts_in(scratch, graph) == texts_in(work, graph)
