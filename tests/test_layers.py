"""Imports point one way, sketch types are plugged in, and reading stays light."""

import ast
import inspect
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path
from types import FunctionType

import hushsketch
import hushsketch.core
import hushsketch.sketches
import hushsketch.testing

PACKAGE = Path(__file__).parents[1] / "hushsketch"
LAYERS = [  # lowest first; a package imports only from itself and from lower layers
    {"support"},
    {"core", "runtime"},
    {"config"},
    {"ingest"},
    {"privacy"},
    {"summary"},
    {"drawing", "transport"},
    {"sketches"},
    {"pipeline", "reading"},
    {"summarizer"},
    {"operators"},
    {"jobs"},
    {"shuffle"},
    {"tools"},
    {"cli", "testing"},
    {"__init__", "__main__"},
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}
TREES = {path: ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}


def imports():
    """(file, its top-level package, a module that it imports), also inside functions."""
    for path, tree in TREES.items():
        package = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from ((path, package, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path}: write imports in full"
                yield from ((path, package, f"{node.module}.{a.name}") for a in node.names)


def test_imports_point_downwards():
    upward = []
    for path, package, module in imports():
        top, imported = [*module.split("."), "__init__"][:2]
        ours = top == "hushsketch" and imported not in (package, "__version__")
        if ours and RANK.get(imported, len(LAYERS)) >= RANK[package]:
            upward.append((str(path), module))
    assert upward == []


def test_types_are_reached_through_the_registry():
    importers = {
        path.relative_to(PACKAGE).as_posix()
        for path, package, module in imports()
        if module.startswith("hushsketch.sketches") and package not in ("sketches", "shuffle")
    }
    # The names that users import, what `init` drafts, and the shuffle model's density.
    assert importers <= {"__init__.py", "tools/init/draft.py", "cli/shuffle_topics.py"}


def test_only_operators_jobs_and_the_analyzers_job_import_pyflink():
    importers = {(p, path.stem) for path, p, module in imports() if module.startswith("pyflink")}
    others = {stem for package, stem in importers if package not in ("operators", "jobs")}
    assert others <= {"flink_functions", "flink_job"}


def test_the_stages_and_the_privacy_argument_hold_no_plumbing():
    plumbing = ("kafka", "pyflink", "subprocess", "pickle", "hushsketch.transport")
    pure = [each for each in imports() if each[1] in ("pipeline", "privacy")]
    assert [each for each in pure if each[2].startswith(plumbing)] == []


def test_one_function_draws_all_of_a_releases_noise():
    users = {
        path.name
        for path, _, module in imports()
        if module.endswith((".mechanisms.noise", ".sample_noise"))
    }
    assert users == {"mechanism.py"}


def test_no_import_goes_round_in_a_circle():
    def name(path):
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        return ".".join(parts).removesuffix(".__init__")

    needs = {name(path): set() for path in TREES}
    for path, _, module in imports():
        if found := {module, module.rpartition(".")[0]} & needs.keys() - {"hushsketch"}:
            needs[name(path)].add(max(found, key=len))
    assert len(list(TopologicalSorter(needs).static_order())) == len(TREES)


def test_no_two_classes_share_a_name():
    nodes = (node for tree in TREES.values() for node in tree.body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, uses in names.items() if uses > 1] == []


def test_the_public_surface_is_documented():
    bare = []
    for package in (hushsketch, hushsketch.core, hushsketch.sketches, hushsketch.testing):
        for name in set(package.__all__) - {"ALWAYS", "NEVER", "Column"}:
            public = getattr(package, name)
            members = {f"{name}.{key}": each for key, each in vars(public).items() if key[0] != "_"}
            if package is hushsketch and hasattr(public, "model_fields"):
                members = {}  # users give settings their fields, and only a job calls their methods
            methods = {
                key: getattr(public, key.partition(".")[2])
                for key, each in members.items()
                if isinstance(each, FunctionType | classmethod | property)
            }
            # A dataclass without a docstring is given its signature as one.
            docs = {key: inspect.getdoc(each) for key, each in {name: public, **methods}.items()}
            bare += [key for key, text in docs.items() if not text or text.startswith(f"{name}(")]
    assert bare == []


def test_reading_every_golden_summary_loads_nothing_heavy():
    script = """
import pathlib, sys, hushsketch as hs, hushsketch.cli.query
paths = list(pathlib.Path(sys.argv[1]).rglob("*.hush"))
for summary in (hs.read(path).latest() for path in paths):
    for name in summary:
        for question in summary[name].usual_questions():
            summary[name].ask(question)
print(len(paths), *{"pyflink", "numba", "pandas", "pydantic", "kafka"} & set(sys.modules))
"""
    command = [sys.executable, "-c", script, Path(__file__).parent / "golden"]
    count, *heavy = subprocess.check_output(command, text=True).split()
    assert int(count) > 0 and heavy == []
