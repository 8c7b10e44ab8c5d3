"""Writes the source of a library that knows CUPTI's names of calls and errors, and nothing more.

The fake takes those from the toolkit's CUPTI, which does not run on another kind of machine.

    names_only.py LIBCUPTI OUTPUT.c
"""

import ctypes
import json
import sys
from pathlib import Path

cupti = ctypes.CDLL(sys.argv[1])


def cases(function: str, *first: int) -> str:
    lines = []
    for number in range(2000):
        name = ctypes.c_char_p()
        if cupti[function](*first, number, ctypes.byref(name)) == 0 and name.value:
            lines.append(f"case {number}: *name = {json.dumps(name.value.decode())}; return 0;")
    return "switch (number) {\n" + "\n".join(lines) + "\n}\n"


Path(sys.argv[2]).write_text(f"""#include <stdio.h>
#include <stdlib.h>

int cuptiGetResultString(int number, const char** name) {{
{cases("cuptiGetResultString")}return 1;
}}

int cuptiGetCallbackName(int domain, unsigned number, const char** name) {{
if (domain == 1) {cases("cuptiGetCallbackName", 1)}
if (domain == 2) {cases("cuptiGetCallbackName", 2)}return 1;
}}

// There is no catalogue of metrics. The file tells scripts/test-release that a test needed one.
int cuptiProfilerHostGetSupportedChips(void* parameters) {{
if (getenv("NEEDS_CATALOGUE")) fclose(fopen(getenv("NEEDS_CATALOGUE"), "w"));
_Exit(1);
}}
""")
