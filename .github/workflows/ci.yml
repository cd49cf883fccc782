name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    container: debian:12 # the tests use its HIP packages
    timeout-minutes: 90
    env:
      CCACHE_DIR: /tmp/ccache
      # PyPI's torch for Linux brings gigabytes of CUDA. pip prefers this index's build, whose version ends in +cpu.
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - name: Install what the actions need
        run: apt-get update -qq && apt-get install -y -qq --no-install-recommends bzip2 ca-certificates git zstd
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # tests/contracts/released takes the released commit from the history
      - name: Let git read a checkout that another user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
          generate-run-shell: false
      - uses: actions/cache@v6
        with:
          path: ${{ env.CCACHE_DIR }}
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - run: bash .ci/run install
      - run: bash .ci/run lint
      - run: bash .ci/run test

  macos:
    runs-on: macos-15 # arm64, for which PyPI's torch has no CUDA
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - name: The quick tests, without those that need Linux
        run: |
          left_out=(
            # They read ELF files, or link by hand as Linux does.
            tests/builds/cmake/test_examples.py::test_a_backend_does_not_export_the_static_library_that_it_extends
            tests/builds/cmake/test_install.py::test_nothing_links_torch
            tests/contracts/interface/test_abi.py
            tests/contracts/released
            tests/generator/test_text.py
            tests/gpu/test_builds.py
            tests/python/test_declared.py::test_pruned_dtypes_are_not_in_the_binary
            tests/python/test_real_operators.py
            tests/runtime/heuristics/test_linked.py
            # They use /proc, /dev/full, LD_PRELOAD, the affinity of threads or a limit on address space.
            tests/frameworks/torch/test_tools.py::test_a_caller_other_than_torch_keeps_opmuxs_threads
            tests/frameworks/torch/test_tools.py::test_a_loop_runs_on_as_many_of_torchs_threads_as_it_was_told
            tests/frameworks/torch/test_tools.py::test_a_torch_without_float4_still_loads
            tests/frameworks/torch/test_tools.py::test_without_the_shim_float4_keeps_its_dtype_and_uint4_is_refused
            tests/generator/test_interruptions.py::test_a_full_disk_behind_standard_output_gets_one_sentence
            tests/generator/test_limits.py
            tests/runtime/heuristics/test_compiled.py::test_the_cpus_level_is_detected_and_can_be_lowered
            tests/runtime/stdops/test_threads.py
            tests/runtime/tuning/test_cache.py::test_the_format
            tests/runtime/tuning/test_cache.py::test_the_machine_is_asked_for_its_part_of_the_key
            tests/runtime/tuning/test_tuning.py::test_an_argument_that_there_is_no_memory_to_copy_warns_once
          )
          python3 dev.py test --quick "${left_out[@]/#/--deselect=}"
