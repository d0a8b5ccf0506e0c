"""What a store holds, and how training sees it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from occray.atomic import published
from occray.config import Config, resolve_settings
from occray.data.cache import open_store
from occray.data.summary import Summary, summarise, summary_lines
from occray.errors import OccrayError
from occray.storage import Place, locate
from occray.storage.cache import cache_folder
from occray.storage.paths import output_path


def inspect(
    store: Place,
    sheet: str | Path | bool = True,
    recipe: str | None = None,
    preset: str | None = None,
    config: Config = None,
    overrides: Mapping[str, Any] | None = None,
) -> Summary:
    """Print and return a store's counts, faces per identity, attributes and rejects, and draw a contact sheet.

    The sheet shows the first faces of a run with these settings. It goes to the PNG file `sheet`, or with True into
    occray's private cache, because faces should not land in a project's folder unasked. False draws none.
    """
    location, settings = locate(store), resolve_settings(recipe, preset, config, overrides)
    file = None if isinstance(sheet, bool) else output_path(sheet)
    if file and file.suffix.lower() != ".png":
        raise OccrayError(f"the contact sheet is a PNG; give a name that ends in .png in place of {sheet}.")
    opened = open_store(location, cached=False)
    opened.check_whole()
    summary = summarise(opened)
    print(*summary_lines(opened, summary, location), sep="\n")
    if sheet:
        from occray.workflows.contact_sheet import contact_sheet  # PyTorch and DALI take seconds to import

        picture = contact_sheet(opened, settings)
        file = file or cache_folder(location, "sheet").with_name("sheet.png")
        with published(file) as draft:
            picture.save(draft)
        print(f"\nContact sheet, as recipe {settings.recipe!r} sees the faces: {file}")
    return summary
