"""Refuses import circles between the files or the modules of a crate, and a crate that imports its own prelude."""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

CRATES = ["dkp-infer", "dkp-auto", "dkp-models"]
Module = tuple[str, ...]


def code_of(file: Path) -> str:
    """A file's text, less its comments and its unit tests."""
    return re.sub(r"//.*", "", file.read_text().split("#[cfg(test)]")[0])


def expanded(tree: str) -> list[list[str]]:
    """The paths that a tree such as `a::{b, c::d}` stands for."""
    innermost = re.search(r"([\w:]*)\{([^{}]*)\}", tree)
    if innermost is None:
        return [path.split(" as ")[0].strip().split("::") for path in tree.split(",") if path.strip()]
    flat = ",".join(innermost[1] + part.strip() for part in innermost[2].split(",") if part.strip())
    return expanded(tree.replace(innermost[0], flat, 1))


def imports(source: Path) -> dict[Module, set[Module]]:
    """For each file, the files that define the names which it uses."""
    files = {
        tuple(p for p in f.relative_to(source).with_suffix("").parts if p not in ("mod", "lib")): f
        for f in source.rglob("*.rs")
    }

    def paths(module: Module, pattern: str) -> list[list[str]]:
        return [path for tree in re.findall(pattern, code_of(files[module])) for path in expanded(tree)]

    def defining(module: Module, path: list[str]) -> Module | None:
        if path[0] not in ("crate", "super") and (*module, path[0]) not in files:
            return None
        for part in path:
            if part in ("crate", "super") or (*module, part) in files:
                module = () if part == "crate" else module[:-1] if part == "super" else (*module, part)
                continue
            exports = (own for own in paths(module, r"pub(?:\(\w+\))? use ([^;]+);") if own[-1] == part)
            return next((defining(module, own) for own in exports), module)
        return module

    used = r"(?m)^\s*use ([^;]+);", r"(?<!use )\b((?:crate|super)(?:::\w+)+)"
    found = {
        module: {defining(module, path) for pattern in used for path in paths(module, pattern)} for module in files
    }
    return {
        module: {other for other in others if other is not None and other != module} for module, others in found.items()
    }


def faults(crate: str) -> list[str]:
    source = Path(crate, "src")
    found = [f"{file} imports its own prelude" for file in source.rglob("*.rs") if "crate::prelude" in code_of(file)]
    files = imports(source)
    modules: dict[Module, set[Module]] = {}
    for module, others in files.items():
        modules.setdefault(module[:1], set()).update({other[:1] for other in others} - {module[:1]})
    for graph in (files, modules):
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            found.append(
                f"{crate} has a circle: " + " <- ".join("::".join(module) or "lib" for module in error.args[1])
            )
    return found


if __name__ == "__main__":
    sys.exit("\n".join(fault for crate in CRATES for fault in faults(crate)) or None)
