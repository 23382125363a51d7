from support import BUILD, report_in, run

RIGHT = f"plugin:{BUILD}/lib/libzoo_right.so"


def faulty(name):
    return f"plugin:{BUILD}/lib/libzoo_faulty.so:{name}"


def unruly(name):
    return f"plugin:{BUILD}/lib/libunruly.so:{name}"


def stateful(name):
    return ["--kernel", f"plugin:{BUILD}/lib/libstateful.so:{name}"]


def fuzz(folder, *arguments, status=0, seed=1):
    """The `fuzz` part of the report."""
    run(folder, "fuzz", "--seed", str(seed), *arguments, status=status)
    return report_in(folder)["fuzz"]


def small(cases):
    return ["--tier", "small", "--cases", str(cases)]
