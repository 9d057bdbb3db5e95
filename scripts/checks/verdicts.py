"""How the checks print what they find."""


def report(passes: bool, text: str) -> bool:
    print("ok  " if passes else "FAIL", text, flush=True)
    return passes
