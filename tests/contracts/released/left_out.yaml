# The released tests that do not run against this tree, by reason. Paths are under the release's tests/.
#
# A test may be listed only if it tests something private, pins a result that has since been corrected, or takes minutes
# for what a current test repeats. If one fails for any other reason, the change has broken the promise.

# Private, as docs/interface.md defines it.

The layout of the source, and the project's own tools and manual:
  - test_layers.py
  - benchmarks/test_inputs.py
  - benchmarks/test_reports.py
  - integration/test_workflow.py
  - interface/test_page.py
  - docs/test_references.py
  - docs/test_blocks.py::test_an_excerpt_is_in_its_file
  - docs/test_blocks.py::test_a_command_that_runs_elsewhere_names_what_exists
  - bazel/test_rules.py::test_the_module_has_the_version_of_the_package

The symbols and layouts of an earlier ABI number:
  - interface/test_abi.py

The text of generated files:
  - golden/test_golden.py
  - generator/test_shards.py::test_one_shard_is_the_default

The hidden receipt in `--out`, and the number of renames that writing it took:
  - generator/test_receipt.py
  - generator/test_interruptions.py::test_a_killed_run[os.rename 8-*]
  - generator/test_interruptions.py::test_a_full_disk_changes_nothing_and_gets_one_sentence

The wording of an error:
  - pytorch/test_register.py::test_the_detour_takes_numpys_numbers_and_names_mistakes

Modules of opmux_gen:
  - commands/test_json_schema.py
  - fuzz/test_properties.py
  - generator/test_torchgen_parity.py
  - generator/test_limits.py::test_the_manual_states_each_limit
  - generator/test_yaml_files.py::*[*pure Python*]

Python names that start with an underscore:
  - python/test_leaks.py
  - tuning/test_rebuilding.py
  - tuning/test_command.py::test_rows_add_up_and_the_better_cpu_comes_first
  - tuning/test_command.py::test_awkward_names_and_numbers_make_valid_rows
  - tuning/test_command.py::test_a_gpus_row_names_its_vendor
  - tuning/test_command.py::test_calls_that_a_row_cannot_tell_apart_get_the_config_that_suits_them_all
  - tuning/test_command.py::test_a_tuned_row_that_names_no_compiled_kernel_is_rejected

C++ names in `detail`, or private headers:
  - cpp/library_test.cpp
  - cpp/record_test.cpp::nothing_is_left_in_the_call_path_afterwards
  - fuzz/tuning_cache/test_tuning_cache.py

# Corrected since. A registered operator's function now means what `torch.ops` does.

A direct call was hidden from torch's profiler:
  - pytorch/test_register.py::test_plain_calls_keep_the_direct_path

A direct call refused to write to a lazily negated tensor:
  - pytorch/test_register.py::test_lazy_negation_is_resolved

A direct call returned its argument, where the schema promises a new tensor:
  - pytorch/test_register.py::test_whole_libraries_beside_the_users_own_operators

# Too slow to run twice. The current test of the same name repeats each.

Builds opmux again:
  - integration/test_cross.py::test_aarch64_from_the_wheel_of_the_host
  - integration/test_cross.py::test_a_cross_build_of_opmux_needs_nothing_of_the_targets_python
  - integration/test_downstream_wheel.py
  - integration/test_incremental.py
  - integration/test_install.py::test_installed_package
  - integration/test_linking.py
  - integration/test_packages.py
  - integration/test_python_versions.py
  - integration/test_subproject.py
  - sanitizers/test_sanitizers.py
  - gpu/test_builds.py
  - gpu/test_emulated.py
  - gpu/test_on_hardware.py
  - gpu/test_recorded.py
  - bazel/test_rules.py::test_a_second_checkout_takes_every_action_from_the_disk_cache
  - bazel/test_rules.py::test_a_gpu_build_has_its_own_kernels_and_those_of_other_rules

Compiles a project or many generated files of its own:
  - commands/test_new.py::test_the_project_installs_and_passes_as_it_stands
  - commands/test_new.py::test_its_gpu_kernels_compile
  - generator/test_whole_aten.py
  - docs/test_blocks.py::test_a_page_can_be_followed

Has mypy read all of torch, or torch compile the largest libraries:
  - python/test_stubs.py::test_a_type_checker_understands_the_stubs
  - pytorch/test_every_operator.py::test_one_compilation_serves_four_sizes[stdops-*]
  - pytorch/test_every_operator.py::test_one_compilation_serves_four_sizes[aten_subset-*]
  - pytorch/test_every_operator.py::test_export_keeps_the_operators_and_their_sizes_free[stdops-*]
