"""The readers that are compared. Each takes a grey image and gives (payload, centre) pairs."""

from functools import partial


def zxing(image):
    import zxingcpp

    found = zxingcpp.read_barcodes(image, zxingcpp.BarcodeFormat.DataMatrix)
    ends = [(code.position.top_left, code.position.bottom_right) for code in found]
    return [(code.bytes, ((a.x + b.x) / 2, (a.y + b.y) / 2)) for code, (a, b) in zip(found, ends, strict=True)]


def libdmtx(image, timeout_ms=1000, most=None):
    from pylibdmtx.pylibdmtx import decode

    found = decode(image, timeout=timeout_ms, max_count=most)
    return [(c.data, (c.rect.left + c.rect.width / 2, len(image) - c.rect.top - c.rect.height / 2)) for c in found]


def ours(image, effort="normal"):
    import dmline

    return [(code.data, code.corners.mean(0)) for code in dmline.read(image, effort)]


READERS = {
    "zxing-cpp": zxing,
    "libdmtx": libdmtx,
    **{f"dmline {effort}": partial(ours, effort=effort) for effort in ("fast", "normal", "thorough")},
}


def table(headings, rows):
    """Prints Markdown, row by row as the rows come."""
    print(f"\n| {' | '.join(headings)} |\n|{' --- |' * len(headings)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
