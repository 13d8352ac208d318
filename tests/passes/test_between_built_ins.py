"""Custom passes with `runs_after`: what they see, what they may change, and what happens when they go wrong."""

import json
import os
from pathlib import Path

import libcst as cst
import pytest

import migrator
from migrator.driver.pass_order import INNER_PASSES
from tests.engine_double import command, make_tree

FIXTURES = Path(__file__).parents[2] / "fixtures"
PROGRAM = """\
import tensorflow as tf

keep = 0.75
x = tf.placeholder(tf.float32, [None])
w = tf.Variable(2.0)
hidden = tf.nn.dropout(tf.log(x * w), keep)
loss = tf.reduce_mean(hidden) * 3
train = tf.train.AdamOptimizer().minimize(loss)
saver = tf.train.Saver()
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    sess.run(train, {x: [1.0]})
    print(sess.run(loss, {x: [4.0]}))
    saver.save(sess, "weights")
"""
after_each = pytest.mark.parametrize("place", INNER_PASSES)


def make_pass(place, **methods):
    return type("Mine", (migrator.Pass,), {"runs_after": place, **methods})()


def migrated(*passes, text=PROGRAM):
    return migrator.migrate_source(text, passes=[*passes, *migrator.default_passes()])


def code(node):
    return cst.Module([]).code_for_node(node)


def replacing(place, kind, start, change):
    """A pass that gives `change(self, updated)` for each node of this kind whose code starts so."""

    def leave(self, original, updated):
        return change(self, updated) if code(updated).strip().startswith(start) else updated

    return make_pass(place, **{f"leave_{kind}": leave})


def places(result):
    return [(finding.line, finding.code) for finding in result.findings]


@pytest.fixture(scope="module")
def usual():
    return migrated().text


@pytest.mark.parametrize("name", ["project-gan", "odd-layout", "unfetched-updates", "model-in-package"])
def test_passes_that_change_nothing_leave_the_output_as_it_is(name):
    source = FIXTURES / name / "tf1"
    result = migrator.migrate(source, passes=[*map(make_pass, INNER_PASSES), *migrator.default_passes()])
    assert result.changes and result.diff() == migrator.migrate(source).diff()


@after_each
def test_the_plan_names_the_classes_and_steps_of_the_output(place):
    seen = []

    def visit_ClassDef(self, node):
        (model,) = self.plan.models
        methods = {member.name.value for member in node.body.body if isinstance(member, cst.FunctionDef)}
        seen.append((model.name == node.name.value, [step.name in methods for step in model.steps]))

    assert migrated(make_pass(place, visit_ClassDef=visit_ClassDef)).ok
    assert seen == [(True, [True, True])]


def test_each_pass_sees_what_those_before_it_wrote():
    seen = {}

    def visit_Module(self, node):
        seen[self.runs_after] = [word for word in ("tf.Session", "tf.log") if word in node.code]

    migrated(*(make_pass(place, visit_Module=visit_Module) for place in reversed(INNER_PASSES)))
    assert list(seen) == list(INNER_PASSES)
    assert list(seen.values()) == [["tf.Session", "tf.log"], *[["tf.log"]] * 4, []]


@after_each
def test_a_change_arrives_and_the_rest_is_as_usual(place, usual):
    triple = replacing(place, "Integer", "3", lambda self, node: cst.Integer("30"))
    assert migrated(triple).text == usual.replace("* 3", "* 30") != usual


@after_each
def test_later_passes_find_their_code_inside_a_wrapper(place, usual):
    wrap = replacing(place, "Call", "tf.reduce_mean", lambda self, node: cst.Call(cst.Name("abs"), [cst.Arg(node)]))
    assert migrated(wrap).text == usual.replace("tf.reduce_mean(hidden)", "abs(tf.reduce_mean(hidden))") != usual


@after_each
def test_statements_can_be_added_and_removed(place, usual):
    done = cst.parse_statement("print('done')")
    add = replacing(place, "SimpleStatementLine", "print(", lambda self, node: cst.FlattenSentinel([node, done]))
    remove = replacing(place, "SimpleStatementLine", "saver.save", lambda self, node: cst.RemoveFromParent())
    *kept, saving = usual.splitlines()
    assert "saver.save" in saving and migrated(add, remove).text.splitlines() == [*kept, "print('done')"]


def reparsed(self, node):
    return cst.parse_statement(code(node))


@pytest.mark.parametrize(
    "kind, start, change, line, needed",
    [
        ("Attribute", "tf.log", lambda self, node: node.with_changes(attr=cst.Name("exp")), 6, "api-names"),
        ("Name", "log", lambda self, node: cst.Name("exp"), 6, "api-names"),
        ("Name", "dropout", lambda self, node: cst.Name("top_k"), 6, "api-names"),
        ("Call", "tf.nn.dropout", lambda self, node: cst.Call(cst.Name("abs"), [cst.Arg(node)]), 6, "api-names"),
        ("SimpleStatementLine", "hidden =", reparsed, 6, "api-names"),
        ("Call", "sess.run(loss", lambda self, node: node.with_changes(args=node.args[:1]), 13, "sessions-and-runs"),
    ],
)
def test_a_change_to_code_that_a_later_pass_needs_is_refused(kind, start, change, line, needed):
    result = migrated(replacing("models-and-steps", kind, start, change))
    assert result.text == PROGRAM and places(result) == [(line, "TM304")]
    assert "Mine" in result.findings[0].message and f'runs_after = "{needed}"' in result.findings[0].message


def test_a_copy_of_generated_code_keeps_its_imports(usual):
    assert migrated(replacing("api-names", "SimpleStatementLine", "saver =", reparsed)).text.split() == usual.split()


def test_a_generated_name_that_is_replaced_is_not_imported():
    swap = replacing("api-names", "Name", "Adam", lambda self, node: node.with_changes(value="dict"))
    result = migrated(swap)
    assert result.ok and "dict()" in result.text and "Adam" not in result.text


def test_stand_ins_for_removed_statements_are_not_visited():
    seen = []
    assert migrated(make_pass("api-names", visit_Pass=lambda self, node: seen.append(node))).ok and not seen


@after_each
@pytest.mark.parametrize("module", ["tensorflow", "tensorflow.compat.v1"])
def test_qualified_names_are_those_of_the_code_as_it_reads_now(place, module):
    names = set()
    probe = make_pass(place, visit_Call=lambda self, node: names.add(self.qualified_name(node.func)))
    assert migrated(probe, text=PROGRAM.replace("tensorflow", module)).ok
    if place == "api-names":
        assert {"tensorflow.math.log", "tensorflow.reduce_mean", "tf_support.Adam", "builtins.print"} <= names
    else:
        assert {f"{module}.log", f"{module}.reduce_mean", "builtins.print"} <= names


@after_each
def test_roles_follow_moved_code(place):
    roles = []

    def visit_BinaryOperation(self, node):
        if isinstance(node.operator, cst.Multiply):
            roles.append((self.role(node.left), self.role(node.right)))

    migrated(make_pass(place, visit_BinaryOperation=visit_BinaryOperation))
    assert sorted(set(roles)) == [("input", "variable"), ("tensor", "host")]


def using(place, module, alias=None, start="3"):
    return replacing(place, "Integer", start, lambda self, _: cst.parse_expression(self.require_import(module, alias)))


@after_each
def test_an_import_is_added(place):
    lines = migrated(using(place, "house.units")).text.splitlines()
    assert lines.index("import house.units as units") < lines.index("keep = 0.75")
    assert any(line.endswith("* units") for line in lines)


def test_an_import_does_not_take_a_generated_name():
    names = []
    migrated(make_pass("api-names", visit_ClassDef=lambda self, node: names.append(node.name.value)))
    assert f"import house as {names[0]}_2\n" in migrated(using("api-names", "house", names[0])).text


def test_two_passes_share_an_import():
    first, second = using("checkpoints", "house", "one"), using("api-names", "house", "two", start="7")
    result = migrated(first, second, text=PROGRAM + "print(7)\n")
    assert result.ok and result.text.count("import house") == 1 and "print(one)" in result.text


@after_each
@pytest.mark.parametrize("refuse, expected", [(False, "TM403"), (True, "TM304")])
def test_a_report_has_the_line_of_the_users_file(place, refuse, expected, usual):
    def visit_Integer(self, node):
        if node.value == "3":
            self.report(node, "a magic number", refuse=refuse)

    result = migrated(make_pass(place, visit_Integer=visit_Integer))
    assert list(map(str, result.findings)) == [f"main.py:7:33: {expected} a magic number"]
    assert result.text == (PROGRAM if refuse else usual)


def test_a_report_on_a_new_class_has_the_line_of_its_first_statement():
    result = migrated(make_pass("api-names", visit_ClassDef=lambda self, node: self.report(node, "new")))
    assert places(result) == [(5, "TM403")]


@after_each
def test_a_pass_that_raises_is_named_and_its_program_stays(place):
    result = migrated(replacing(place, "Integer", "3", lambda self, node: {}["boom"]))
    assert result.text == PROGRAM and places(result) == [(7, "TM902")]
    assert "the pass Mine failed (KeyError: 'boom')" in result.findings[0].message


def test_a_pass_that_writes_bad_syntax_is_named():
    result = migrated(replacing("api-names", "Integer", "3", lambda self, node: cst.Name("class")))
    assert result.text == PROGRAM and "the pass Mine wrote code that does not parse" in result.findings[0].message


def test_it_needs_the_pass_that_it_runs_within():
    with pytest.raises(migrator.MigrationError, match="Mine runs within convert-graphs"):
        migrator.migrate_source(PROGRAM, passes=[make_pass("api-names")])


def test_a_refusal_in_uncalled_code_is_not_turned_into_a_stub():
    def refuse(self, node):
        self.report(node, "no", refuse=True)

    text = PROGRAM + "def unused():\n    return tf.log(7)\n"
    result = migrated(replacing("api-names", "Integer", "7", refuse), text=text)
    assert result.text == text and places(result) == [(16, "TM304")]


@pytest.mark.parametrize(
    "place, members, cause",
    [
        ("api", {}, "cannot run after `api`; choose one of models-and-steps"),
        ("api-names", {"rows": {"house.f(x)": "x"}}, "cannot have rows"),
        ("api-names", {"transform_project": print}, "or transform_project"),
    ],
)
def test_a_pass_that_could_not_run_is_an_error(place, members, cause):
    with pytest.raises(migrator.MigrationError, match=cause):
        make_pass(place, **members)


def test_an_ordinary_pass_is_told_why_it_has_no_plan():
    result = migrated(make_pass("", visit_Module=lambda self, node: self.plan))
    assert "only for a pass that sets runs_after" in result.findings[0].message


def test_with_several_workers_it_runs_in_this_process_on_the_files_that_change(tmp_path):
    seen, large = [], "import shared\n" + PROGRAM + "# padding\n" * 2000  # Small projects get no pool.
    make_tree(tmp_path, {"a.py": large, "b.py": large, "shared.py": "n = 1\n"})
    probe = make_pass("checkpoints", wants=lambda self, path, text: seen.append((path, os.getpid())))
    assert migrator.migrate(tmp_path, passes=[probe, *migrator.default_passes()], workers=2).ok
    assert sorted(seen) == [("a.py", os.getpid()), ("b.py", os.getpid())]


def test_a_refusal_leaves_other_programs_alone(tmp_path):
    make_tree(tmp_path, {"a.py": PROGRAM, "b.py": PROGRAM.replace("* 3", "* 4")})
    faulty = replacing("checkpoints", "Integer", "3", lambda self, node: 1 / 0)
    result = migrator.migrate(tmp_path, passes=[faulty, *migrator.default_passes()])
    assert [(program.entry, program.status) for program in result.programs] == [
        ("a.py", "refused"),
        ("b.py", "migrated"),
    ]


PLUGIN = '''
import migrator

class Count(migrator.Pass):
    """Count the steps."""

    runs_after = "{}"

    def visit_Module(self, node):
        self.report(node, "%d steps" % len(self.plan.models[0].steps))
'''


@pytest.fixture
def with_plugin(tmp_path):
    def run(name, *options, place="checkpoints"):
        make_tree(tmp_path, {"project/main.py": PROGRAM, "plugin.py": PLUGIN.format(place)})
        paths = [] if name == "passes" else [tmp_path / "project", "--format", "json"]
        return command(name, *paths, "--plugin", tmp_path / "plugin.py", *options)

    return run


@after_each
def test_the_list_of_passes_shows_it_in_its_place(with_plugin, place):
    names = [line.split()[0] for line in with_plugin("passes", place=place).stdout.splitlines()]
    assert names[names.index(place) + 1] == "Count" and names.count("Count") == 1


@pytest.mark.parametrize(
    "options, runs",
    [
        ([], True),
        (["--jobs", "2"], True),
        (["--only", "convert-graphs,Count"], True),
        (["--only", "convert-graphs"], False),
        (["--skip", "Count"], False),
        (["--skip", "convert-graphs"], False),
    ],
)
def test_it_is_chosen_like_any_pass(with_plugin, options, runs):
    findings = json.loads(with_plugin("scan", *options).stdout)["findings"]
    assert [finding["message"] for finding in findings] == ["2 steps"] * runs


@pytest.mark.parametrize(
    "arguments, place, cause",
    [
        (["scan", "--only", "Count"], "checkpoints", "`Count` runs within convert-graphs"),
        (["scan", "--skip", "checkpoints"], "checkpoints", "choose them all as convert-graphs"),
        (["scan"], "numpy-names", "cannot run after `numpy-names`"),
        (["passes"], "numpy-names", "cannot run after `numpy-names`"),
    ],
)
def test_a_choice_that_cannot_work_is_an_error(with_plugin, arguments, place, cause):
    result = with_plugin(*arguments, place=place)
    assert result.exit_code == 2 and cause in result.stderr
