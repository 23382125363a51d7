"""What an attempt must show, besides its exit status."""

from collections.abc import Collection, Iterable
from xml.etree import ElementTree

from .attempts import Judge, Outcome


def passes(outcome: Outcome) -> str:
    if not (outcome.folder / "assay-out/report.json").exists():
        return f"status {outcome.status}: {outcome.text().strip().splitlines()[-1]}"
    report = outcome.report
    # Under a sanitizer the status is the tool's, so the report counts too.
    if report["verdict"] != "passed":
        return str(report["summary"])
    notes = (report.get("fuzz") or {}).get("notes", [])
    if any("still within its timeout" in note for note in notes):
        return "a call was still running when the time ran out"
    return ""


def gives_a_verdict(outcome: Outcome) -> str:
    """For others' kernels, whose faults are findings and not failures of assay."""
    is_whole = outcome.status == 1 and (outcome.folder / "assay-out/report.json").exists()
    return "" if is_whole else passes(outcome)


def lacking(what: str, wanted: Iterable[str], found: Collection[str]) -> str:
    missing = [name for name in wanted if name not in found]
    return f"{what}: {', '.join(missing)}" if missing else ""


def passes_on(ops: Collection[str]) -> Judge:
    """assay itself passes an op whose cases were all declined, as for lack of device memory."""

    def judge(outcome: Outcome) -> str:
        return passes(outcome) or lacking(
            "no verdict",
            ops,
            {tally["op"] for tally in outcome.report["fuzz"]["tallies"] if tally["judged"] > 0},
        )

    return judge


def passes_past_2_to_31(ops: Collection[str]) -> Judge:
    def judge(outcome: Outcome) -> str:
        return passes(outcome) or lacking(
            "no case past 2^31 elements",
            ops,
            {cell["op"] for cell in outcome.report["fuzz"]["coverage"] if cell["size"] == "large"},
        )

    return judge


def catches(kind: str) -> Judge:
    """A kernel that does not even compile fails too, so the kind of the failure counts."""

    def judge(outcome: Outcome) -> str:
        if outcome.status != 1:
            return passes(outcome) or "the wrong kernel has passed"
        kinds = {failure["kind"] for failure in outcome.report["fuzz"]["failures"]}
        return lacking("no failure of the kind", [kind], kinds)

    return judge


def times(*kernels: str) -> Judge:
    """The first kernel must have a time on every row, and each other one on some."""

    def judge(outcome: Outcome) -> str:
        if problem := passes(outcome):
            return problem
        timed = {
            row["workload"]: {each["kernel"] for each in row["timings"] if "seconds" in each}
            for row in outcome.report["bench"]["rows"]
        }
        skipped = [x for x in outcome.report["bench"]["notes"] if x.startswith("Skipped")]
        return (
            "; ".join(skipped)
            or lacking("not timed", timed, {row for row in timed if kernels[0] in timed[row]})
            or lacking("never timed", kernels, set[str]().union(*timed.values()))
        )

    return judge


def finds_no_device(outcome: Outcome) -> str:
    return "" if "is not available to PyTorch" in outcome.text() else passes(outcome) or "it ran"


def runs_tests(outcome: Outcome) -> str:
    """pytest exits with 0 even if it has skipped every test."""
    if outcome.status != 0:
        return outcome.text().strip().splitlines()[-1]
    skipped = ElementTree.parse(outcome.folder / "junit.xml").iter("skipped")
    count = sum(each.get("message") in ("needs a GPU", "needs a CUDA toolkit") for each in skipped)
    return f"{count} tests found no GPU" if count > 0 else ""


def is_clean_on(ops: Collection[str]) -> Judge:
    def judge(outcome: Outcome) -> str:
        log = outcome.text("sanitizer.log")
        totals = [line.strip("= ") for line in log.splitlines() if "SUMMARY:" in line]
        found = [line for line in totals if "SUMMARY: 0 " not in line]
        return "; ".join(found) or passes_on(ops)(outcome) or ("" if totals else "no summary")

    return judge


def finds_bad_read(outcome: Outcome) -> str:
    is_found = "Invalid __global__ read" in outcome.text("sanitizer.log")
    return "" if is_found else "memcheck has missed the planted read"
