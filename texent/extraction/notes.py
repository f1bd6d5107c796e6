"""Notes on images that the plan clips, flattens, pads or skips."""

from collections import defaultdict
from collections.abc import Sequence

from texent._utils.errors import format_count, format_truncated_list
from texent.extraction.plan import ExtractionPlan
from texent.extraction.records import ImageRecord
from texent.images.channels import match_channels
from texent.images.image import GREY, RGB
from texent.images.intensity import is_clipped, is_flattened


def _is_thinner_than_window(record: ImageRecord, plan: ExtractionPlan) -> bool:
    height, width = plan.get_size(record.metadata)
    if plan.shape is None:
        return False
    # The thickness of a mask underestimates the largest window that fits by about a fifth.
    is_thin = 0 < record.metadata.thickness < 0.8 * min(plan.shape)
    return is_thin or height < plan.shape[0] or width < plan.shape[1]


def list_image_notes(records: Sequence[ImageRecord], plan: ExtractionPlan) -> list[str]:
    """Return one note per kind of image that could not be used exactly as it is stored."""
    names_by_note = defaultdict(list)
    pages_by_file = defaultdict(set)
    for record in records:
        if is_clipped(record.metadata, plan.range):
            names_by_note[f"Values outside the range {plan.range} were clipped"].append(record.name)
        if is_flattened(record.metadata, plan.range):
            note = f"The range {plan.range} leaves fewer than four grey levels (see `range`)"
            names_by_note[note].append(record.name)
        channels = record.metadata.channels
        if set(channels) != set(plan.channels) and {channels, plan.channels} != {GREY, RGB}:
            used = ", ".join(channels[index] for index in match_channels(channels, plan.channels))
            note = (
                f"Of the channels ({', '.join(channels)}), ({used}) were read as "
                f"({', '.join(plan.channels)})"
            )
            names_by_note[note].append(record.name)
        if _is_thinner_than_window(record, plan):
            note = "Images or masks thinner than the window were extended by mirroring"
            names_by_note[note].append(record.name)
        if record.metadata.page_count > 1:
            pages_by_file[record.source.name, record.metadata.page_count].add(record.metadata.page)
    notes = [f"{note}: {format_truncated_list(names, 3)}." for note, names in names_by_note.items()]
    if omitted := sum(count - len(pages) for (_, count), pages in pages_by_file.items()):
        notes.append(f"Left out {format_count(omitted, 'slice')} with an empty mask.")
    return notes
