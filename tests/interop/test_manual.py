"""The README and the manual, held against the program.

A block that is fenced as `sh` is run. One that is fenced as `shell` needs root, Stripe or another shop, so only its
commands and flags are checked.
"""

import functools
import os
import re
import subprocess

import pytest
from conftest import BINARY
from mailpit import free_address
from new_shop import EXPORT, NewShop
from test_architecture import ROOT

TRACKED = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard", "*.md"], cwd=ROOT, text=True).split()
PAGES = {name: (ROOT / name).read_text() for name in TRACKED}
MANUAL = {name: text for name, text in PAGES.items() if name == "README.md" or name.startswith("docs/")}
SETTINGS = PAGES["docs/reference/settings.md"]

# Stands for a reader, who leaves `serve` running in another terminal, and stops it before a restore.
READER = """
set -e
stop() { [ -z "$server" ] || { kill "$server"; wait "$server"; server=; }; }
trap stop EXIT
counterfoil() {
    case $1 in
    serve)
        stop
        sed -i "s/^listen = .*/listen = \\"$LISTEN\\"/" counterfoil.toml
        exec 3< <(exec "$BINARY" serve 2>log)
        server=$!
        read -r <&3 ;;
    doctor) "$BINARY" "$@" || [ $? = 1 ] ;;
    restore) stop && "$BINARY" "$@" ;;
    *) "$BINARY" "$@" ;;
    esac
}
"""


def blocks(text, language):
    return re.findall(rf"(?ms)^ *```{language}\n(.*?)^ *```", text)


def anchors(text):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", text))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_every_page_is_linked():
    broken, linked = [], set()
    for name, text in PAGES.items():
        for link in re.findall(r"\]\((?![a-z]+:)([^)\s]+)\)", text):
            path, _, anchor = link.partition("#")
            target = os.path.relpath((ROOT / name).parent / path, ROOT) if path else name
            linked |= {target} if name == "docs/README.md" else set()
            if not (ROOT / target).exists() or (anchor and anchor not in anchors(PAGES[target])):
                broken.append((name, link))
    assert (broken, set(MANUAL) - linked) == ([], {"README.md", "docs/README.md"})


@pytest.mark.parametrize("page", sorted(name for name, text in MANUAL.items() if blocks(text, "sh")))
def test_the_commands_of_a_page_work(tmp_path, page):
    script = "".join(blocks(MANUAL[page], "sh"))
    assert "://" not in script and all(line.startswith(("counterfoil ", "cd ")) for line in script.splitlines())
    if "counterfoil init" in script:
        address = free_address()
        (tmp_path / "products_export.csv").write_text(EXPORT)
    else:
        with NewShop(tmp_path, "--shop", "--sandbox") as shop:
            shop.start().buy("--item", "mug-blue", "--quantity", "2")
            shop.run("orders", "ship", "1001")
            shop.stop()
        address, script = shop.listen, "counterfoil serve\n" + script
    environment = {"PATH": "/usr/bin:/bin", "BINARY": BINARY, "LISTEN": address}
    ran = subprocess.run(["bash", "-c", READER + script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout[-2000:] + ran.stderr


@functools.cache
def help_for(*command):
    return subprocess.run([BINARY, *command, "--help"], capture_output=True, text=True).stdout


def test_every_command_and_flag_that_a_page_shows_exists():
    unknown, count = [], 0
    for name, text in MANUAL.items():
        code = "\n".join(blocks(text, "(?:sh|shell|console)") + re.findall(r"`([^`\n]+)`", text)).replace("\\\n", "")
        for line in re.findall(r"(?m)(?:^|\$ |&& )\s*counterfoil ([a-z][^#&>\n]*)", code):
            words, command = line.split(" -- ")[0].split(), ()
            while words and "\nCommands:" in help_for(*command) and re.fullmatch("[a-z][a-z-]*", words[0]):
                command += (words.pop(0),)
            flags = [word for word in words if word.startswith("--")]
            unknown += [(name, line) for flag in ["Usage", *flags] if not re.search(rf"{flag}\b", help_for(*command))]
            count += 1
    assert unknown == [] and count > 80


def test_the_readme_shows_what_the_demo_prints(tmp_path):
    def without_amounts(text):
        return [line for line in re.sub(r"\d+\.\d\d", "", text).splitlines() if line]

    printed = subprocess.check_output([BINARY, "demo"], cwd=tmp_path, env={}, text=True)
    assert set(without_amounts(blocks(PAGES["README.md"], "text")[0])) < set(without_amounts(printed))


def complaint_about(folder, text):
    (folder / "counterfoil.toml").write_text(text)
    return subprocess.run([BINARY, "catalog", "check"], cwd=folder, env={}, capture_output=True, text=True).stderr


def test_every_example_of_settings_can_be_read(tmp_path):
    examples = [(name, block) for name, text in MANUAL.items() for block in blocks(text, "toml") if "…" not in block]
    assert len(examples) > 10
    assert [(name, block) for name, block in examples if "TOML parse error" in complaint_about(tmp_path, block)] == []


def test_the_settings_page_lists_every_setting_and_no_other(tmp_path):
    def known(table):
        complaint = complaint_about(tmp_path, f"{table}\nnot_a_setting = 1\n")
        return set(re.findall(r"`(\w+)`", complaint.partition("`not_a_setting`, expected")[2]))

    listed = {}
    for heading, body in re.findall(r"(?ms)^## `?(.*?)`?\n(.*?)(?=^## |\Z)", SETTINGS):
        listed[heading] = {key for cell in re.findall(r"(?m)^\| (`.*?) \|", body) for key in re.findall(r"\w+", cell)}
    variables, tables = listed.pop("Environment"), [heading for heading in listed if heading.startswith("[")]
    keys = {table: listed[table] for table in tables} | {"": listed["Top level"]}
    for table in tables:
        parent, _, name = table.strip("[]").rpartition(".")
        keys[f"[{parent}]" if parent else ""].add(name)
    assert keys == {table: known(table) for table in keys}
    read = set(re.findall(r'variable\("(\w+)"\)', (ROOT / "src/config/environment.rs").read_text()))
    assert "DATABASE_URL" in read and read < variables
    source = "".join(file.read_text() for file in (ROOT / "src").rglob("*.rs"))
    assert [name for name in variables if f'"{name}"' not in source] == []
