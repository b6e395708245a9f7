"""The demo's invoice as a one-page PDF. A PDF library would be a large dependency for these few lines."""

from openwop_host.engine.values import Json


def invoice(number: str, data: Json, total: str) -> bytes:
    marks = ["0.31 0.27 0.9 rg 0 832 595 10 re f 0.1 g"]

    def write(x: int, y: int, size: int, text: str, *, bold: bool = False) -> None:
        marks.append(f"BT /{'B' if bold else 'R'} {size} Tf {x} {y} Td ({text}) Tj ET")

    def row(y: int, *cells: str, bold: bool = False) -> None:
        for x, cell in zip((56, 320, 430), cells, strict=True):
            write(x, y, 14, cell, bold=bold)
        marks.append(f"0.85 G 56 {y - 12} m 539 {y - 12} l S")

    write(56, 760, 26, data["Supplier"], bold=True)
    write(56, 728, 15, f"Invoice {number}")
    write(56, 706, 15, f"Purchase order {data['Purchase order']}, {data['Terms']}")
    row(630, "Item", "Quantity", "Total", bold=True)
    for position, line in enumerate(data["Lines"], 1):
        row(630 - 36 * position, line["Item"], str(line["Quantity"]), f"{line['Total']:,.2f}")
    row(594 - 36 * len(data["Lines"]), "Amount due", "", total, bold=True)
    write(56, 72, 12, "A sample document, made for the demo.")
    return _document("\n".join(marks))


def _document(drawing: str) -> bytes:
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents 4 0 R"
        " /Resources << /Font << /R 5 0 R /B 6 0 R >> >> >>",
        f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica-Bold >>",
    ]
    body, table, size = "%PDF-1.4\n", "0000000000 65535 f \n", len(objects) + 1
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010d} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n{table}{trailer}".encode("ascii")
