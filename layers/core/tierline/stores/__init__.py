"""Where counters and plans are kept."""

from tierline.stores.base import Document, Record, Save, Step, Store, Written, update_document
from tierline.stores.opener import configured_store, open_store

__all__ = [
    "Document",
    "Record",
    "Save",
    "Step",
    "Store",
    "Written",
    "configured_store",
    "open_store",
    "update_document",
]
