"""The extension's tests of a series' life, run on the portable edition."""

import reruns

MODULES = ["test_add_serial", "test_alter", "test_no_guessing", "test_rebuild", "test_start_at",
           "test_whose_series"]

DIFFERENT = {
    # Without the library, a session cannot tell where its setting came from.
    "test_nor_is_one_that_has_been_reset",
    # A restore's rows come before its counters, which therefore show as rebuilt.
    "test_the_error_of_a_data_only_restore_names_the_option_that_makes_it_work",
    # It is 40001 to use a counter that is newer than the snapshot.
    "test_a_number_that_is_held_cannot_be_given_again_whatever_the_snapshot",
    # A trigger is checked at its first use. test_series.py tries the same attempts.
    "test_another_owner_cannot_move_a_protected_series_whatever_its_grants",
    # A renamed column needs alter_gapless first.
    "test_a_copy_does_not_stop_an_original_whose_number_column_was_renamed",
    # It starts servers with the extension.
    "test_a_gapless_table_continues_after_a_cut_over_without_its_counters",
}

globals().update(reruns.tests_of(MODULES, DIFFERENT))
globals().update(reruns.members_of("test_alter", "two_issued"))
