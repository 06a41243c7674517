"""What the model is told to do about text that did not arrive."""


def advice(cli: str) -> str:
    return (
        f"When you need a section or piece that is missing, run `{cli} cache show SECTION` from"
        " the project's root; with `--page 1` it comes in pages, each naming the next. If that"
        " fails, read its files."
    )
