"""assay's names for the dtypes of torch and NumPy."""


def dtype_name(dtype: object) -> str:
    name = str(dtype).removeprefix("torch.")
    for long, short in (
        ("float8_", "f8"),
        ("fn", ""),
        ("bfloat", "bf"),
        ("float", "f"),
        ("uint", "u"),
        ("int", "i"),
    ):
        name = name.replace(long, short)
    return name
