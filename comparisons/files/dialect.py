"""What separates the fields of a text file."""

import re

from comparisons.files.cells import cleaned, is_missing, readings
from comparisons.files.table import ReadOptions
from em import InputError
from em.phrases import option

NONE = "\x1f"  # a delimiter that no file holds, for one bare column
NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "none": NONE, "comma": ",", "semicolon": ";"}
_VOTING_LINES = 60  # enough for their middle to lie clear of a long title
FIELD = re.compile(r'"[^"]*"|[^ \t]+')


def find_delimiter(lines: list[str], options: ReadOptions) -> str:
    """The delimiter of a file that starts with these lines; a space stands for any run of blanks."""
    if options.delimiter is not None:
        delimiter = NAMED.get(options.delimiter.lower(), options.delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n':
            allowed = "one character, tab, space or none"
            raise InputError(f"{option('delimiter')} takes {allowed}, not {options.delimiter!r}")
        return delimiter
    numbered = list(enumerate(lines, 1))[max((options.header or 0) - 1, 0) :]
    filled = {n: line for n, line in numbered if line.strip() and n not in options.skip}
    sample = [line for line in filled.values() if line[0] not in "#`"][:_VOTING_LINES] or [""]
    middle = sample[len(sample) // 3 :][: max(1, len(sample) // 2)]  # clear of titles and remarks
    if all(_is_number(line) and "\t" not in line for line in middle):
        return _within_numbers(filled, options)
    fields = [FIELD.findall(line) for line in middle]
    bare = [re.sub(r'"[^"]+"(?![^\s;|,])', "x", s) for s in sample]
    candidates = [d for d in "\t;|," if 2 * sum(d in line for line in middle) >= len(middle)]
    widths = set(map(len, fields))
    tabs = {line.count("\t") for line in middle}
    if max(widths) > 1 and all(_is_number(field) for row in fields for field in row):
        return "\t" if "\t" in candidates and (len(tabs) == 1 or " " not in "".join(middle)) else " "
    if {"\t", ";"} & set(candidates):  # beside these a comma between digits may be a decimal mark, so it gets no vote
        bare = [re.sub(r"(?<=\d),(?=\d)", "", line) for line in bare]
    if candidates:
        return max(candidates, key=lambda d: sum(d in line for line in bare))
    numbers = any(readings(field) for row in fields for field in row)
    even = len(widths if numbers else {len(FIELD.findall(line)) for line in sample}) == 1
    padded = 2 * sum("  " in line.strip() for line in middle) > len(middle)
    unit = widths == {2} and len({row[-1] for row in fields}) == 1 and not readings(fields[0][-1])  # "5 kg"
    return " " if max(widths) > 1 and (even or padded) and not unit else NONE


def _is_number(text: str) -> bool:
    return bool(readings(text)) or is_missing(cleaned(text))


def _within_numbers(filled: dict[int, str], options: ReadOptions) -> str:
    """Each line could be one number, so a comma or a space may or may not separate two columns."""
    data = {n: line.strip() for n, line in filled.items() if n > (options.header or 0) and readings(line)}
    delimiter = next((d for d in ", " if any(d in line for line in data.values())), None)
    if delimiter is None or delimiter == options.decimal:
        return NONE
    header = next((filled[n].strip() for n in range(min(data) - 1, 0, -1) if n in filled and options.header != 0), "#")
    two_names = delimiter in header.lstrip("# ")
    rows = [line.split(delimiter) for line in data.values()]
    if not two_names and not header.startswith("#"):
        row_numbers = len(rows) > 3 and all(row[0] == str(i) for i, row in enumerate(rows, 1))  # as R writes them
        return delimiter if row_numbers else NONE
    columnar = len(set(map(len, rows))) == 1 and not any(re.match(r"0\d", cell) for row in rows for cell in row[1:])
    decimal_comma = delimiter == "," and not options.decimal and len(rows[0]) == 2 and "." not in "".join(data.values())
    if columnar and ((two_names and ", " not in header) or not decimal_comma):  # "weight, kg" may be one name
        return delimiter
    if not columnar and (not two_names or delimiter == " "):
        return NONE
    number, line = next((n, line) for n, line in data.items() if delimiter in line)
    choices = f"one number (give {option('decimal', ',')}) or two (give {option('delimiter', ',')})"
    raise InputError(f"line {number}: {line!r} can be {choices}")
