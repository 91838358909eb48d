"""The rules of docs/architecture.md, held against the source."""

import graphlib
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SRC = ROOT / "src"

TABLE = (ROOT / "docs/architecture.md").read_text().split("| Under `src/` |")[1].split("\n\n")[0]
ROWS = [set(re.findall(r"`(\w+)", line.split("|")[1])) for line in TABLE.splitlines()[2:]]
NOISE = re.compile(r"""//[^\n]*|r(#+)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.S)
USE = re.compile(r"\buse\s+([^;<]+);")


def without_tests(text):
    """The code, with comments dropped, strings emptied, and each #[cfg(test)] item cut out."""
    code = NOISE.sub(lambda found: "" if found[0].startswith("//") else '""', text)
    while found := re.search(r"#\[cfg\((any\()?test\b[^]]*\]", code):
        start = found.start()
        depth = 0
        for end in range(start, len(code)):
            depth += (code[end] in "{([") - (code[end] in "})]")
            if depth < 0 or (depth == 0 and code[end] in ",;}" and not code.startswith("};", end)):
                break
        code = code[:start] + code[end + (depth == 0) :]
    return code


def leaves(tree, prefix=()):
    """Each path in a use tree, with the name that it is known by."""
    head, brace, rest = tree.partition("{")
    path, _, alias = head.strip().partition(" as ")
    path = prefix + tuple(part for part in path.split("::") if part and not (part == "self" and prefix))
    if not brace:
        yield alias or path[-1], path
        return
    depth, branch = 0, ""
    for letter in rest.rpartition("}")[0] + ",":
        depth += {"{": 1, "}": -1}.get(letter, 0)
        if letter != "," or depth:
            branch += letter
        elif branch.strip():
            yield from leaves(branch, path)
            branch = ""


class Crate:
    def __init__(self, root):
        self.code = {}
        self.add((), root / "lib.rs")
        self.names = {
            module: [leaf for tree in USE.findall(code) for leaf in leaves(tree)] for module, code in self.code.items()
        }

    def add(self, module, file):
        self.code[module] = without_tests(file.read_text())
        for name in re.findall(r"\bmod (\w+);", self.code[module]):
            child = file.parent / f"{name}.rs"
            self.add((*module, name), child if child.exists() else file.parent / name / "mod.rs")

    def resolve(self, module, path):
        """The module that defines what `path` names, through any re-exports. None is another crate."""
        for at, part in enumerate(path):
            known = [target for name, target in self.names[module] if name == part]
            if part in ("crate", "super", "self"):
                module = {"crate": (), "super": module[:-1], "self": module}[part]
            elif (*module, part) in self.code:
                module = (*module, part)
            elif known and (at or known[0][0] != part):
                return self.resolve(module, known[0] + path[at + 1 :])
            else:
                return module if at else None
        return module

    def imports(self, module):
        """What a folder's root only passes on shortens a path, and is no import of its own."""
        body = re.sub(r"pub\(in [^)]*\)", "", USE.sub("", self.code[module]))
        words = set(re.findall(r"\w+", body))
        paths = [path for name, path in self.names[module] if name in words]
        if not re.search(r"\bmod \w+;", body):
            paths += [path for _, path in self.names[module]]
        paths += [tuple(found.split("::")) for found in re.findall(r"\b\w+(?:::\w+)+", body)]
        return {self.resolve(module, path) for path in paths} - {None, module, ()}

    def upward_imports(self):
        row = {folder: number for number, folders in enumerate(ROWS) for folder in folders}
        edges = [(module, target) for module in self.code if module for target in self.imports(module)]
        return [(one, other) for one, other in edges if one[0] != other[0] and row[one[0]] >= row[other[0]]]

    def check_no_circle(self):
        graphlib.TopologicalSorter({module: self.imports(module) for module in self.code}).prepare()


@pytest.fixture(scope="module")
def crate():
    return Crate(SRC)


def test_no_import_points_up_the_table(crate):
    assert crate.upward_imports() == []


def test_no_files_import_each_other_in_a_circle(crate):
    crate.check_no_circle()
    Crate(ROOT / "crates/verify/src").check_no_circle()


def test_the_verifier_needs_few_crates_and_reads_no_clock_disk_or_network():
    command = ["cargo", "tree", "--locked", "--offline", "--package", "counterfoil-verify", "--edges", "normal"]
    tree = subprocess.run([*command, "--prefix", "none"], cwd=ROOT, text=True, capture_output=True, check=True).stdout
    assert 20 < len({line.split(" (")[0] for line in tree.splitlines()}) <= 55
    outside = re.compile(r"::now\b|\bstd::(fs|net|env|process)\b")
    assert [module for module, code in Crate(ROOT / "crates/verify/src").code.items() if outside.search(code)] == []


def test_only_the_entry_points_are_loose_files():
    assert sorted(file.name for file in SRC.glob("*.rs")) == ["lib.rs", "main.rs"]


def test_each_file_that_the_page_names_exists():
    named = set(re.findall(r"`([\w/]+/(?:\w+\.rs)?)`", (ROOT / "docs/architecture.md").read_text()))
    assert len(named) > 40
    assert [name for name in named if not (SRC / name).exists() and not (ROOT / name).exists()] == []


def test_the_api_and_commands_never_touch_the_store(crate):
    outer = [module for module in crate.code if module[:1] in [("api",), ("cli",), ("testkit",)]]
    assert len(outer) > 100
    assert [module for module in outer if any(target[0] == "store" for target in crate.imports(module))] == []
    assert [module for module in outer if re.search(r"\.store\b", crate.code[module])] == []


def test_the_core_is_typed(crate):
    key = '(""|[A-Z_]{2,})'
    untyped = re.compile(rf"json!|[\w)\]?]\[{key}\]|\.(get|get_mut|fact|pointer|remove|contains_key)\({key}\)")
    core = [
        module for module in crate.code if module and module[0] in ["authorize", "payments", "shop", "orders", "model"]
    ]
    assert len(core) > 50
    assert [module for module in core if untyped.search(crate.code[module])] == []


def test_no_folder_but_the_api_is_over_15_percent():
    def lines(folder):
        return sum(len(file.read_text().splitlines()) for file in folder.rglob("*.rs"))

    shares = {folder.name: lines(folder) / lines(SRC) for folder in SRC.iterdir() if folder.is_dir()}
    assert {name: share for name, share in shares.items() if share > 0.15 and name != "api"} == {}


def test_these_checks_see_through_a_re_export(tmp_path):
    files = {
        "lib.rs": "mod model; mod store;",
        "model.rs": "struct Sale { #[cfg(test)] seed: u8 } use crate::store::Db;",
        "store/mod.rs": "mod sql; pub use sql::{self as inner, Db};",
        "store/sql.rs": "use crate::model::{Sale as Paid}; pub struct Db(Paid);",
    }
    (tmp_path / "store").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert Crate(tmp_path).upward_imports() == [(("model",), ("store", "sql"))]
    with pytest.raises(graphlib.CycleError):
        Crate(tmp_path).check_no_circle()
