"""Zero padding: copying images with a margin, so that no window needs to test for an edge."""

from graphops.cpu.convention import DONE
from graphops.cpu.dialect import Pointer, T, Table, full, independent, lanes, load
from graphops.cpu.dialect.widths import store_front
from graphops.cpu.ops.nn.kernels.windows import pixel_under, read_windows


@independent
def pad(start: int, stop: int, images: Pointer[T], padded: Pointer[T], geometry: Table, channels: int) -> int:
    """Along each axis, copy the pixel under each tap of each place. A unit is a line of `padded`."""
    planes, rows, columns = read_windows(geometry)
    width = columns.places * columns.length
    is_plain = columns.length == columns.stride == 1
    for line in range(start, stop):
        rest, y = divmod(line, rows.places * rows.length)
        image, z = divmod(rest, planes.places * planes.length)
        z, y = pixel_under(planes, *divmod(z, planes.length)), pixel_under(rows, *divmod(y, rows.length))
        size = columns.size if 0 <= z < planes.size and 0 <= y < rows.size else 0
        done = 0
        while done < width:
            x, pixels = done - columns.before, width - done
            if not is_plain:
                x, pixels = pixel_under(columns, *divmod(done, columns.length)), 1
            if x < size:
                pixels = min(pixels, -x if x < 0 else size - x)
            source = images + (((image * planes.size + z) * rows.size + y) * size + x) * channels
            target, count = padded + (line * width + done) * channels, pixels * channels
            for i in range(0, count, lanes(images)):
                store_front(target + i, load(source + i, count - i) if 0 <= x < size else full(images, 0), count - i)
            done += pixels
    return DONE
