import graphops
from graphops import ops, placeholder


def test_print_writes_on_each_run_up_to_first_n(session, capsys):
    x = placeholder("float32")
    y = 2 * ops.Print(x, [x, "word"], message="x is ", first_n=2)
    for _ in range(3):
        assert session.run(y, {x: [1, 2.5, 3, 4]}).tolist() == [2, 5, 6, 8]
    assert capsys.readouterr() == ("", "x is [1 2.5 3...][word]\n" * 2)


def test_constants_are_printed_by_runs_and_not_by_planning(session, capsys):
    y = ops.Print(1, [7]) + 1
    assert capsys.readouterr().err == ""
    assert (session.run(y), session.run(y)) == (2, 2)
    assert capsys.readouterr().err == "[7]\n[7]\n"


def test_a_loop_prints_its_steps_in_order(session, capsys):
    def body(i):
        with graphops.control_dependencies([ops.PrintV2(ops.StringFormat([i]), output_stream="stdout", end=" ")]):
            return [i + 1]

    session.run(graphops.while_loop(lambda i: i < 3, body, [graphops.constant(0)]))
    assert capsys.readouterr() == ("0 1 2 ", "")


def test_a_model_cannot_write_a_file(session, capsys, tmp_path):
    session.run(ops.PrintV2("text", output_stream=f"file://{tmp_path}/log"))
    assert capsys.readouterr().err == "text\n"
    assert not list(tmp_path.iterdir())
