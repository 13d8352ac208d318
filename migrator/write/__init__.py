"""Delivers changes: in place, to another folder, or as a patch. Writing is all or nothing."""
