"""Version 2 of the plug-in interface keeps working. The files in version_2/ are never edited."""

from support import BUILD, run

PLUGIN = f"plugin:{BUILD}/lib/libversion_2_plugin.so"
CASE = "softmax self=f32[3]s[-1] dim=0 out=@self calls=threads"


def test_a_plugin_gets_the_cases_that_it_claims(tmp_path):
    shown = run(tmp_path, "replay", CASE, "--kernel", f"{PLUGIN}:claims", status=1).stdout
    assert "stride -1, in place, float 0" in shown


def test_a_plugin_without_claims_gets_none_of_them(tmp_path):
    done = run(tmp_path, "replay", CASE, "--kernel", f"{PLUGIN}:plain", status=2)
    assert "needs --supports in-place" in done.stdout + done.stderr
