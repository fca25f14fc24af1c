"""Random graphs of steps, and what a run from scratch makes of them."""

import hashlib
from dataclasses import dataclass, replace

import lineage_dagster as ld


def deterministic(model, seed, prompt):
    """Only a few replies exist, so a changed prompt often gives the same text."""
    return f"reply {hashlib.sha256(f'{model} {seed} {prompt}'.encode()).digest()[0] % 6}"


def respond(request):
    return deterministic(request.body["model"], request.body["seed"], request.prompt)


@dataclass(frozen=True)
class RandomStep:
    parents: tuple[str, ...]
    wording: str = "a"
    model: str = "gpt-4o-mini"
    seed: int = 0
    in_python: bool = False


class RandomGraph:
    def __init__(self, rng, with_python):
        self.rng = rng
        self.sources = {f"source_{n}": "text a" for n in range(2)}
        self.steps = {}
        for n in range(rng.randint(3, 5)):
            parents = tuple(rng.sample([*self.sources, *self.steps], rng.randint(1, 2)))
            self.steps[f"step_{n}"] = RandomStep(parents, in_python=with_python and rng.random() < 0.3)

    def mutate(self):
        """Each choice has two values, so a change often undoes an earlier one."""
        rng = self.rng
        if rng.random() < 0.35:
            name = rng.choice(list(self.sources))
            self.sources[name] = "text b" if self.sources[name] == "text a" else "text a"
            return
        name = rng.choice(list(self.steps))
        field, values = rng.choice(
            [("wording", "ab"), ("model", ("gpt-4o-mini", "gpt-4o")), ("seed", (0, 1))]
        )
        other = next(value for value in values if value != getattr(self.steps[name], field))
        self.steps[name] = replace(self.steps[name], **{field: other})

    def prompt(self, name, texts):
        return " ".join([self.steps[name].wording, *(texts[parent] for parent in self.steps[name].parents)])

    def definitions(self, work):
        sources = [work.source(name, text) for name, text in self.sources.items()]
        return ld.definitions([*sources, *map(self._asset, self.steps)])

    def _asset(self, name):
        step = self.steps[name]
        model = ld.Model(step.model, seed=step.seed)
        if not step.in_python:
            template = self.prompt(name, {parent: f"{{{{ {parent} }}}}" for parent in step.parents})
            return ld.llm_asset(name, prompt=template, model=model)

        def one(llm, x):
            return llm.ask(f"{step.wording} {x}")

        def two(llm, x, y):
            return llm.ask(f"{step.wording} {x} {y}")

        ins = dict(zip("xy", step.parents, strict=False))
        return ld.function_asset(model=model, key=name, ins=ins)(one if len(ins) == 1 else two)
