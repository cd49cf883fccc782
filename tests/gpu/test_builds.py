"""What the real compilers make of opmux. No kernel runs here."""

import re
import shutil
import sys
from collections import Counter

import pytest
import yaml

from support.building import ROOT, build, configure, run, run_python, write_files
from support.gpu import CUDA, ROCM, VENDORS, Build, Wheel, other

slow = pytest.mark.slow
QUICKSTART = ROOT / "examples" / "quickstart"
NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "-1"}


def needed_libraries(path):
    return set(re.findall(r"\(NEEDED\).*\[(\w+)", run("readelf", "--dynamic", path).stdout))


def sections(path):
    return set(re.findall(r"\] (\.\S+)", run("readelf", "--wide", "--sections", path).stdout))


def assert_holds_only(vendor, path):
    fat_binaries = {"cuda": ".nv_fatbin", "rocm": ".hip_fatbin"}
    assert sections(path) & set(fat_binaries.values()) == {fat_binaries[vendor.name]}
    assert needed_libraries(path) & {each.runtime_library for each in VENDORS} == {vendor.runtime_library}
    contents = path.read_bytes()
    compiled_for = {name.decode() for name in re.findall(rb"(?:-arch |amdhsa--)(sm_\d+|gfx\w+)", contents)}
    assert compiled_for == set(vendor.architectures)


@slow
def test_a_subproject_holds_only_its_vendors_code(vendor, project):
    for path in (
        *project.modules.glob("demo.*.so"),
        project.modules / "libprobe.so",
        project.folder / "bin/quickstart",
    ):
        assert_holds_only(vendor, path)
    probe = (project.modules / "libprobe.so").read_bytes()
    assert f"flavour_{vendor}".encode() in probe
    assert f"flavour_{other(vendor)}".encode() not in probe
    assert (b"nvidia_only_gpu" in probe) == (vendor is CUDA)


@slow
def test_a_wheel_holds_only_its_vendors_code(vendor, wheel):
    (stdops,) = wheel.site.glob("opmux/stdops.*.so")
    assert_holds_only(vendor, stdops)
    tiles = {
        tuple(map(int, tile)) for tile in re.findall(rb"multiply_tilesIfLi(\d+)ELi(\d+)ELi(\d+)E", stdops.read_bytes())
    }
    (template,) = yaml.safe_load((ROOT / "csrc/stdops/heuristics.yaml").read_text())
    numbered = enumerate(template["heuristics"], 1)
    rows = {number: row for number, row in numbered if row.get("gpu", vendor.name) == vendor.name}
    configs = [config for row in rows.values() if row.get("device") != "cpu" for config in row["configs"]]
    assert tiles == {(config["BM"], config["BN"], config["BK"]) for config in configs}
    assert set(map(int, re.findall(rb"heuristics.yaml row (\d+)", stdops.read_bytes()))) == set(rows)
    (runtime,) = wheel.site.glob("opmux/lib/*.so")
    assert not needed_libraries(runtime) & {each.runtime_library for each in VENDORS}


def test_a_build_without_a_gpu_holds_none_of_it():
    import opmux.stdops

    for path in (opmux._core.__file__, opmux.stdops.__file__):
        assert not needed_libraries(path) & {each.runtime_library for each in VENDORS}
        assert not sections(path) & {".nv_fatbin", ".hip_fatbin"}
    assert (opmux.version.cuda, opmux.version.hip) == (None, None)
    assert (opmux.stdops.version.cuda, opmux.stdops.version.hip) == (None, None)


def toolkit_version(vendor):
    if vendor is CUDA:
        return re.search(r"release (\d+\.\d+)", run("nvcc", "--version").stdout)[1]
    return re.match(r"\d+\.\d+", run("hipconfig", "--version").stdout)[0]


def versions(vendor):
    return (toolkit_version(vendor), None) if vendor is CUDA else (None, toolkit_version(vendor))


@slow
def test_a_wheel_runs_its_cpu_kernels_without_a_driver(vendor, wheel):
    code = f"""
        import numpy as np, opmux.stdops, pytest
        for version in (opmux.version, opmux.stdops.version):
            assert (version.cuda, version.hip) == {versions(vendor)}, vars(version)
        assert opmux.stdops.mm(np.ones((2, 3)), np.ones((3, 1))).tolist() == [[3], [3]]
        with pytest.raises(opmux.Error, match="cannot find a GPU: .* [(]{vendor.language.lower()}Error"):
            opmux.empty(3, device="cuda")
        with pytest.raises(opmux.Error, match="there is no device cuda:0; the backend has 0"):
            opmux.empty(3, device="cuda:0")
    """
    run_python(code, PYTHONPATH=wheel.site, **NO_GPU)


@slow
def test_a_cuda_wheel_finds_the_runtime_that_pip_has_installed(tmp_path):
    if not CUDA.compiler():
        pytest.skip("no compiler for cuda")
    site = shutil.copytree(Wheel.of(CUDA).site, tmp_path / "site")
    code = "import opmux.stdops; print(*{line.split()[-1] for line in open('/proc/self/maps') if 'libcudart' in line})"
    major = toolkit_version(CUDA).partition(".")[0]
    from_pip = site / "nvidia" / ("cuda_runtime" if major == "12" else f"cu{major}") / f"lib/libcudart.so.{major}"
    from_pip.parent.mkdir(parents=True)
    shutil.copy(run_python(code, PYTHONPATH=site).stdout.strip(), from_pip)
    assert run_python(code, PYTHONPATH=site, LD_LIBRARY_PATH="").stdout.strip() == str(from_pip)


@slow
def test_a_gpu_library_loads_into_an_opmux_without_one(vendor, project):
    code = f"""
        import demo, numpy as np, opmux
        assert (opmux.version.cuda, opmux.version.hip) == (None, None)
        assert (demo.version.cuda, demo.version.hip) == {versions(vendor)}, vars(demo.version)
        assert demo.add(np.ones(2, np.float32), np.ones(2, np.float32)).tolist() == [2, 2]
    """
    run_python(code, PYTHONPATH=project.modules, **NO_GPU)
    assert "add(a, b) = 11 22 33" in run(project.folder / "bin/quickstart", **NO_GPU).stdout


@slow
def test_a_staged_opmux_describes_the_same_build(vendor, project):
    code = "import demo, opmux; print((opmux.version.cuda, opmux.version.hip))"
    assert run(sys.executable, "-S", "-c", code, PYTHONPATH=project.modules).stdout.strip() == str(versions(vendor))


@slow
def test_a_second_vendor_is_refused(vendor, project):
    if not other(vendor).compiler():
        pytest.skip(f"no compiler for {other(vendor)}")
    first, second = ("CUDA", "ROCm") if vendor is CUDA else ("ROCm", "CUDA")
    code = f"""
        import os, sys, numpy as np, pytest
        sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
        import demo
        sys.path.insert(0, {str(Build.of(other(vendor)).modules)!r})
        with pytest.raises(ImportError, match="built for {second}, but one for {first} is already loaded"):
            import probe
        assert demo.scale(np.ones(1, np.float32)).tolist() == [2]
        # As a C++ program would, reach the kernel although nothing was imported.
        import opmux
        with pytest.raises(opmux.Error, match="probe::halve: this library was built for {second}"):
            opmux.ops.probe.halve(opmux.empty(1, "float16", "cuda:0"))
    """
    run_python(code, PYTHONPATH=project.modules, LD_PRELOAD=project.stand_in)


@slow
@pytest.mark.parametrize("is_ours_first", [True, False])
def test_a_second_copy_of_hip_is_refused(vendor, project, is_ours_first, tmp_path):
    """As in torch's wheels, the copy has the usual SONAME, but is linked by a file name without a version."""
    (runtime,) = re.findall(
        rf"{vendor.runtime_library}\S* => (\S+)", run("ldd", project.modules / "libprobe.so").stdout
    )
    copy = shutil.copy(runtime, tmp_path / f"{vendor.runtime_library}.so")
    steps = [f"import ctypes; ctypes.CDLL({str(copy)!r})", "import demo, opmux; x = opmux.empty(1, device='cuda')"]
    code = "\n".join([*(steps[::-1] if is_ours_first else steps), "demo.add_(x, x)"])
    done = run_python(code, status=None, PYTHONPATH=project.modules, LD_PRELOAD=project.stand_in)
    if vendor is ROCM and is_ours_first:
        assert re.search(f"demo::add_: .* two HIP runtimes, .*: {runtime} and {copy}; import .* torch", done.stderr)
    else:
        assert (done.returncode, done.stderr) == (0, "")


@slow
def test_the_examples_norms_and_activation_move_16_bytes_at_a_time():
    if not CUDA.compiler():
        pytest.skip("no compiler for cuda")
    ptx = "".join(path.read_text("latin-1") for path in Build.of(CUDA).folder.glob("llm_kernels/**/*.cu.o"))
    entries = re.findall(r"\.entry \w+?\d([a-z_]+_(?:rows|columns))I\w+?Li(\d)EEE(.*?)\bret;", ptx, re.DOTALL)
    kernels = [(name, body) for name, pack, body in entries if pack != "1"]
    dtype_counts = {
        "gate_rows": 3,
        "normalise_rows": 3,
        "norm_rows": 4,
        "norm_backward_rows": 4,
        "norm_backward_columns": 4,
    }
    assert Counter(name for name, _ in kernels) == dtype_counts
    for name, body in kernels:
        accesses = set(re.findall(r"\b(?:ld|st)\.(?:global|local)\S*", body))
        narrow = {access[:9] for access in accesses if not re.fullmatch(r"..\.global\.(v4\..32|v2\..64)", access)}
        # One number for each row goes from the first backward kernel to the second.
        scales = {"norm_backward_rows": {"st.global"}, "norm_backward_columns": {"ld.global"}}
        assert (narrow, len(accesses) > len(narrow)) == (scales.get(name, set()), True), (name, accesses)
        assert ("shfl.sync" in body) == (name != "gate_rows")


@slow
def test_an_undefined_gpu_kernel_fails_the_link_by_name(project):
    done = build(project.folder, "unfinished_python", status=None)
    assert done.returncode != 0
    assert "never_defined_gpu" in done.stdout


@slow
def test_ninja_runs_nothing_on_a_second_build(project):
    assert "no work to do" in build(project.folder).stdout


@slow
def test_make_runs_nothing_on_a_second_build(vendor, tmp_path):
    folder = tmp_path / "with space"
    configure(QUICKSTART, folder, *vendor.definitions(), generator="Unix Makefiles")
    assert "kernels.cu" in build(folder, "quickstart").stdout
    configure(QUICKSTART, folder, generator="Unix Makefiles")
    assert not re.search("Building|Linking|Generating", build(folder, "quickstart").stdout)


@slow
def test_the_parent_may_enable_the_language_itself(vendor, tmp_path):
    lists = f"""
        cmake_minimum_required(VERSION 3.21)
        project(parent LANGUAGES CXX {vendor.language})
        add_subdirectory("{ROOT}" opmux)
        add_subdirectory("{QUICKSTART}" quickstart)
    """
    write_files(tmp_path, {"CMakeLists.txt": lists})
    configure(tmp_path, tmp_path / "build", *vendor.definitions(), "-DCMAKE_HIP_PLATFORM=amd")
    assert re.search(rf"kernels\.cu\.o: {vendor.language}_COMPILER", (tmp_path / "build/build.ninja").read_text())


@slow
@pytest.mark.parametrize("has_gpus", [True, False])
def test_the_default_architectures_are_the_machines_or_a_stated_list(vendor, has_gpus, tmp_path):
    tool, printed = ("nvidia-smi", "8.6 9.0 9.0") if vendor is CUDA else ("rocm_agent_enumerator", "gfx000 gfx908")
    write_files(tmp_path / "bin", {tool: f"#!/bin/sh\nprintf '%s\\n' {printed}\nexit {0 if has_gpus else 9}\n"})
    (tmp_path / "bin" / tool).chmod(0o755)
    definitions = [each for each in vendor.definitions() if "ARCHITECTURES" not in each]
    done = configure(QUICKSTART, tmp_path / "build", *definitions, first=tmp_path / "bin", CUDAARCHS="")
    chosen = re.search(r"_ARCHITECTURES is (\S+)", done.stdout)[1].split(";")
    if has_gpus:
        assert chosen == (["86", "90"] if vendor is CUDA else ["gfx908"])
    else:  # An older compiler lacks the later ones.
        assert chosen == (["75", "80", "90", "100", "120"] if vendor is CUDA else ["gfx90a", "gfx942"])[: len(chosen)]
        assert len(chosen) >= (3 if vendor is CUDA else 1)
    commands = (tmp_path / "build/build.ninja").read_text()
    assert set(re.findall(r"(?:,sm_|--offload-arch=)(\w+)", commands)) == set(chosen)


@pytest.mark.parametrize(
    ("definitions", "variables", "message"),
    [
        (["-DOPMUX_GPU=CUDA", "-DCMAKE_CUDA_COMPILER=/absent/nvcc"], {}, "Install the CUDA Toolkit"),
        (["-DOPMUX_GPU=rocm", "-DCMAKE_HIP_COMPILER=/absent/clang++"], {}, "Install ROCm"),
        ([], {"OPMUX_GPU": "CUDA", "CUDACXX": "/absent/nvcc"}, "`/absent/nvcc` was not found"),
        (["-DOPMUX_GPU=Metal"], {}, "OPMUX_GPU must be NONE, CUDA or ROCM, not `Metal`"),
    ],
)
def test_a_wrong_choice_stops_the_configure_step(tmp_path, definitions, variables, message):
    done = configure(QUICKSTART, tmp_path, *definitions, status=1, **variables)
    assert message in " ".join(done.stderr.split())
    assert not (tmp_path / "build.ninja").exists()
