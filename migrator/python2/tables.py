"""The names of Python 2 that Python 3 lacks."""

from __future__ import annotations

import re

words = str.split

BUILTINS = {
    "xrange": "range",
    "raw_input": "input",
    "unicode": "str",
    "basestring": "str",
    "unichr": "chr",
    "long": "int",
    "file": "open",
    "StandardError": "Exception",
}
# Builtins that a fixer of the same name replaces.
FIXED_BUILTINS = ("reduce", "apply", "execfile", "intern", "reload")
VIEWS = {prefix + view: view for prefix in ("iter", "view") for view in ("items", "keys", "values")}
# Each fixer for modules, with the modules that it renames.
MODULES = {
    "imports": words("""cPickle cStringIO StringIO Queue ConfigParser __builtin__ copy_reg Tkinter
        SocketServer BaseHTTPServer SimpleHTTPServer httplib HTMLParser htmlentitydefs Cookie cookielib urlparse
        xmlrpclib SimpleXMLRPCServer commands thread tkFileDialog tkMessageBox"""),
    "urllib": ["urllib2"],
}
# Each fixer for members, with a pattern for the members' full names.
MEMBERS = {
    "urllib": r"urllib\.(?:url(?:open|retrieve|encode)|(?:un)?quote(?:_plus)?)",
    "itertools": r"itertools\.i(?:zip|map|filter|zip_longest|filterfalse)",
    "renames": r"sys\.maxint",
}
# Fixers that are right only where the file is known to be Python 2, each with the text that calls for it.
PYTHON2_ONLY = {
    "metaclass": "__metaclass__",
    "nonzero": "def __nonzero__",
    "funcattrs": ".func_",
    "methodattrs": ".im_",
    "xreadlines": "xreadlines",
    "getcwdu": "getcwdu",
}
RENAMED = {
    "string.letters": "ascii_letters",
    "string.lowercase": "ascii_lowercase",
    "string.uppercase": "ascii_uppercase",
}

_WORDS = [*BUILTINS.keys() - {"file"}, *FIXED_BUILTINS, *VIEWS, *MODULES["imports"], "urllib2?", "has_key", "maxint"]
_FORMS = [
    rf"(?:{'|'.join(_WORDS)})\b",
    r"i(?:zip|map|filter)|file\(|range\(.*/|print\b *(?:$|\(.*\) *[%.])",
    r"len\((?:map|filter|zip)\(|(?:map|filter|zip|range)\(.*\) *(?:\[|\+ *\[)",
]
# A file without a match shows no sign of Python 2, and need not be parsed.
SUSPECT = re.compile(rf"\b(?:{'|'.join(_FORMS)})|(?:= *|\] *\+ *)(?:map|filter|zip|range)\(", re.MULTILINE)
