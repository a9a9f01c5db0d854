"""For each op that a GPU runs, which kernels it needs and how it launches them."""

from graphops.steps.binders.discovery import import_binders

import_binders(__name__)
