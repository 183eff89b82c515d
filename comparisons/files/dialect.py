"""What separates the fields of a text file."""

import re
from statistics import mode

from comparisons.files.cells import is_missing, readings, tidy
from comparisons.files.table import ReadOptions
from em.errors import InputError

NONE = "\x1f"  # a delimiter that no file holds, for one bare column
NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "none": NONE, "comma": ",", "semicolon": ";"}
FIELD = re.compile(r'"[^"]*"|[^ \t]+')


def find_delimiter(lines: list[str], options: ReadOptions) -> str:
    """The delimiter of a file that starts with these lines; a space stands for any run of blanks."""
    if options.delimiter is not None:
        delimiter = NAMED.get(options.delimiter.lower(), options.delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise InputError(f"--delimiter takes one character, tab, space or none, not {options.delimiter!r}")
        return delimiter
    start = max((options.header or 0) - 1, 0)
    content = {n: line for n, line in enumerate(lines[start:], start + 1) if line.strip() and line[:1] not in "#`"}
    sample = list(content.values())[:60]
    if not sample:
        return NONE
    middle = sample[len(sample) // 3 :][: max(1, len(sample) // 2)]  # clear of titles and footers
    if all(readings(tidy(line)) or is_missing(tidy(line)) for line in middle) and "\t" not in "".join(middle):
        return _within_numbers(content, lines, options)
    delimiter = _sniff(sample, [d for d in "\t;|," if d in "".join(middle)])
    fields = [FIELD.findall(line) for line in middle]
    spaced = len(fields[0]) > 1 and all(readings(field) or is_missing(field) for row in fields for field in row)
    if spaced and (delimiter != "\t" or (len({line.count("\t") for line in middle}) > 1 and " " in "".join(middle))):
        return " "
    if delimiter:
        return delimiter
    width = mode(map(len, fields))
    numbers = any(readings(field) for row in fields for field in row)
    aligned = all(len(FIELD.findall(line)) == width for line in (middle if numbers else sample))
    unit = width == 2 and len({row[-1] for row in fields}) == 1 and not readings(fields[0][-1])  # "5 kg"
    return " " if width > 1 and aligned and not unit else NONE


def _sniff(sample: list[str], candidates: list[str]) -> str:
    if len(candidates) < 2:
        return "".join(candidates)
    import clevercsv  # slow to import, and most files have one candidate

    found = clevercsv.Sniffer().sniff("\n".join(sample).replace("\0", ""), delimiters=candidates)
    return (found and found.delimiter) or candidates[0]


def _within_numbers(content: dict[int, str], lines: list[str], options: ReadOptions) -> str:
    """Each line could be one number, so a comma or a space may or may not separate two columns."""
    data = {n: line.strip() for n, line in content.items() if n > (options.header or 0) and readings(tidy(line))}
    delimiter = next((d for d in ", " if any(d in line for line in data.values())), None)
    if delimiter is None or (delimiter == "," and options.decimal == ","):
        return NONE
    above = [line.strip() for line in lines[: min(data) - 1] if line.strip() and options.header != 0]
    header = above[-1] if above and (delimiter in above[-1].lstrip("# ") or above[-1][0] != "#") else None
    split = [line.split(delimiter) for line in data.values()]
    if header and delimiter not in header:
        numbered = len(split) > 3 and all(row[0] == str(i) and row[1:] for i, row in enumerate(split, 1))
        return delimiter if numbered else NONE
    uneven = len(set(map(len, split))) > 1
    padded = any(re.match(r"0\d", field) for row in split for field in row[1:])
    if not (uneven or padded) and (header or delimiter == " " or options.decimal or len(split[0]) > 2):
        return delimiter
    if not (uneven or padded) and any("." in line for line in data.values()):
        return delimiter
    if (uneven or padded) and (not header or delimiter == " "):
        return NONE
    number, line = next((n, line) for n, line in data.items() if delimiter in line)
    raise InputError(
        f"line {number}: {line!r} can be one number with a decimal comma (give --decimal ',') "
        "or two columns (give --delimiter ',')"
    )
