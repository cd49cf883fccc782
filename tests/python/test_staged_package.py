"""The copy of the package that a build with add_subdirectory(opmux) stages, for modules that find none installed."""

from support.building import ROOT


def python_files(package):
    return {
        str(path.relative_to(package)): path.read_bytes() for path in package.rglob("*.py*") if path.suffix != ".pyc"
    }


def test_it_has_every_file_but_the_command_line(built):
    sources = python_files(ROOT / "python/opmux")
    wanted = {name: text for name, text in sources.items() if not name.startswith(("_cli/", "__main__"))}
    assert "torch/_inductor.py" in wanted
    assert python_files(built / "opmux/stage/Release/opmux").items() >= wanted.items()
