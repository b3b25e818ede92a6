"""The report's look. Fonts are the reader's own, and the list covers Korean on each system."""

BLUE, RED, GREY = "#2563a8", "#c8402f", "#8b929c"
FIRST_COLOURS = (BLUE, "#e08a1e", "#2e9960", "#9558b2", "#17a2b0", "#8c5a3c", "#d8649f", "#8a9a1b")

CSS = """
body { margin: 0 auto; padding: 24px; max-width: 1200px; color: #1d232b; background: #f4f5f7;
  font: 14px/1.45 system-ui, "Segoe UI", "Apple SD Gothic Neo", "Malgun Gothic",
  "Noto Sans CJK KR", sans-serif; }
h1 { margin: 0; font-size: 24px; }
h2 { margin: 32px 0 12px; font-size: 18px; }
h3 { margin: 0; font-size: 15px; }
nav a { margin-right: 16px; color: #2563a8; }
section > div { display: flex; flex-wrap: wrap; gap: 16px; }
figure { flex: 1 1 420px; min-width: 0; box-sizing: border-box; margin: 0; padding: 16px;
  background: white; border: 1px solid #dfe2e7; border-radius: 8px; }
figure.wide { flex-basis: 100%; }
figcaption p { margin: 2px 0 10px; color: #5b6470; }
svg { display: block; max-width: 100%; height: auto; font-size: 11px; }
svg text { fill: #414a56; }
svg .name { font-weight: 600; stroke: white; stroke-width: 3px; paint-order: stroke;
  pointer-events: none; }
svg .light { fill: white; }
.scroll { max-height: 440px; overflow: auto; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: 4px 10px; border-bottom: 1px solid #eceef1; vertical-align: top; }
th { position: sticky; top: 0; background: white; color: #5b6470; font-weight: 600; }
.text { text-align: left; unicode-bidi: isolate; overflow-wrap: break-word; max-width: 560px; }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
i { color: #8b929c; }
"""


def colour(number: int) -> str:
    """Beyond the first few, hues are a golden angle apart."""
    if number < len(FIRST_COLOURS):
        return FIRST_COLOURS[number]
    return f"hsl({number * 137.5 % 360:.0f} 62% {36 + number % 3 * 10}%)"
