from command_reference import PAGE, commands, reference


def test_the_command_reference_is_what_the_command_line_gives():
    assert PAGE.read_text(encoding="utf-8") == reference(), "Run: python tests/command_reference.py"


def test_every_command_takes_the_shared_options():
    for name, command in commands().items():
        assert {"quiet", "no_color", "log_dir"} <= {each.name for each in command.params}, name
