"""A profile as one page, which runs no script and loads nothing."""

from html import escape

from .report import Files, Row, seconds_of

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Fusible profile</title>
<style>
:root { color-scheme: light dark; --fused: #16702f; --forced: #8a5a00; --numpy: #2a5db0; }
@media (prefers-color-scheme: dark) { :root { --fused: #6fd38a; --forced: #e5b454; --numpy: #8ab4f8; } }
body { font: 15px/1.45 system-ui, sans-serif; margin: 1.5rem auto; max-width: 75rem; padding: 0 1rem; }
h2 { font-size: 1.1rem; margin-top: 2rem; overflow-wrap: anywhere; }
table { border-collapse: collapse; width: 100%; }
th, td { font-size: 13px; font-variant-numeric: tabular-nums; padding: 0 .5rem; text-align: right;
         vertical-align: baseline; white-space: nowrap; }
th { border-bottom: 1px solid #8888; }
th:last-child, td:last-child { overflow-wrap: anywhere; text-align: left; white-space: normal; width: 100%; }
code { font: 13px/1.45 ui-monospace, monospace; white-space: pre-wrap; }
tr:target { outline: 2px solid var(--numpy); }
.share { background: linear-gradient(to right, #f0803c70 var(--share), transparent 0); min-width: 3rem; }
.number { opacity: .65; }
.fused, .forced, .numpy, .compiled, .interpreted {
  border-left: 3px solid; margin: .1rem 0 .2rem 1rem; padding-left: .4rem; }
.fused, .compiled { color: var(--fused); } .forced { color: var(--forced); }
.numpy, .interpreted { color: var(--numpy); }
</style>"""

_HEADINGS = "<tr><th>ms<th>%<th>Runs<th>Line<th>Source"
_SLOWEST = 10


def _row(row: Row, total: float, place: str, anchor: str = "") -> str:
    share = 100 * row.seconds / total
    figures = "<td><td><td>"
    if row.runs:
        bar = f'<td class="share" style="--share: {share:.0f}%">{share:.1f}'
        figures = f"<td>{row.seconds * 1e3:.2f}{bar}<td>{row.runs:,}"
    notes = "".join(f'<div class="{kind}">{escape(note)}</div>' for kind, note in row.notes)
    text = escape(row.text if anchor else row.text.strip())
    return f'<tr{anchor}>{figures}<td class="number">{place}<td><code>{text}</code>{notes}'


def page_of(files: Files) -> str:
    total = sum(map(seconds_of, files.values())) or 1
    ran = [(index, path, row) for index, (path, rows) in enumerate(files.items()) for row in rows if row.runs]
    parts = [_HEAD, f"<h1>Profile of {total:.3f} s</h1>", f"<h2>The slowest lines</h2><table>{_HEADINGS}"]
    for index, path, row in sorted(ran, key=lambda one: -one[2].seconds)[:_SLOWEST]:
        name = escape(path.rpartition("/")[2])
        parts.append(_row(row, total, f'<a href="#f{index}-{row.number}">{name}:{row.number}</a>'))
    for index, (path, rows) in enumerate(files.items()):
        parts.append(f"</table><h2>{escape(path)}, {seconds_of(rows):.3f} s</h2><table>{_HEADINGS}")
        parts += [_row(row, total, str(row.number), f' id="f{index}-{row.number}"') for row in rows]
    return "\n".join([*parts, "</table>\n"])
