"""Two people change one task, and its history afterwards."""

from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from edgeconsole.tasks.definitions import editing
from tests.browser.scenes import save_task, shell
from tests.browser.test_editor import edit, save


def script_of(store):
    return editing.get(store, "default", "hello").definition.spec.config["command"]["command"]


def catch_up(console):
    console.expected_failures.add("409")
    console.button("Save").click()
    console.button("Load the latest and keep my changes").press("Enter")
    console.approve()


def test_different_lines_are_merged_and_a_clash_is_the_users_to_settle(console, box, store):
    save_task(store, "hello", "Hello", shell("one\ntwo\nthree\nfour"))
    edit(console, box.token())
    console.field("Shell text").fill("one mine\ntwo\nthree\nfour mine")
    console.field("Name").fill("My name")
    save_task(store, "hello", "Their name", shell("one\ntwo theirs\nthree\nfour theirs"))

    catch_up(console)
    expect(console.front.locator(".diff")).to_have_text(["My name", "Their name", "four mine", "four theirs"])
    console.button("Merge").click()
    console.shows("Choose one side of each clash.")
    console.front.get_by_role("radio", name="My name").check()
    console.front.get_by_role("radio", name="four theirs").check()
    console.check("clash")
    console.button("Merge").click()
    expect(console.front.locator(".theirs ins")).to_contain_text(["+ two theirs"])
    console.check("merged")
    save(console, 3)

    assert script_of(store) == "one mine\ntwo theirs\nthree\nfour theirs"
    assert editing.get(store, "default", "hello").definition.name == "My name"


def test_catching_up_overrides_only_what_the_user_changed(console, box, store):
    def variables(**values):
        return [{"name": name, "kind": "public", "value": value} for name, value in values.items()]

    save_task(
        store, "hello", "Hello", shell("old", environment=variables(A="1", B="1", C="1")), cron="0 4 * * *"
    )
    edit(console, box.token())
    console.field("What to run").select_option("argv")
    console.field("File").fill("/bin/second-thoughts")
    console.field("What to run").select_option("shell")
    console.field("Time zone").fill("UTC")
    console.field("Value").first.fill("mine")
    console.button("Remove").last.click()
    save_task(
        store, "hello", "Hello", shell("theirs", environment=variables(A="1", C="1", D="2")), cron="0 5 * * *"
    )

    catch_up(console)
    console.shows("Your changes now sit on revision {0}. Check them, then save.", 2)
    expect(console.front).to_be_focused()
    save(console, 3)

    task = editing.get(store, "default", "hello")
    config, [trigger] = task.definition.spec.config, task.triggers
    assert (script_of(store), config["environment"]) == ("theirs", variables(A="mine", D="2"))
    assert (trigger.spec.config["expression"], trigger.spec.config["timezone"]) == ("0 5 * * *", "UTC")


def test_no_merge_drops_a_new_line_without_showing_it_as_a_clash(console):
    console.open()
    merge = """async (texts) => {
        const shown = [];
        const keepMine = ({ mine, theirs }) => (shown.push(...theirs), mine);
        return [(await import("./merge.js")).mergeLines(...texts, keepMine).split("\\n"), shown];
    }"""

    def lines(letters):
        return st.lists(st.sampled_from(letters), min_size=1, max_size=7)

    @settings(derandomize=True, database=None, deadline=None, max_examples=150)
    @given(lines("abc"), lines("abcM"), lines("abcT"))
    def check(base, mine, theirs):
        def merged(*sides):
            return console.page.evaluate(merge, ["\n".join(side) for side in sides])

        result, shown = merged(base, mine, theirs)
        assert result.count("M") == mine.count("M")
        assert result.count("T") + shown.count("T") == theirs.count("T")
        assert merged(base, base, theirs) == [theirs, []]

    check()


def test_revisions_name_their_authors_and_after_an_approval_differ_and_roll_back(console, box, store):
    save_task(store, "hello", "Hello", shell("echo same\necho first"), cron="0 4 * * *")
    edit(console, box.token("operator", "ana"))
    console.field("Shell text").fill("echo same\necho second")
    console.field("Time").fill("05:00")
    save(console, 2)
    expect(console.page.locator(".revisions li").first).to_contain_text("ana")
    assert "echo" not in console.page.content()

    console.button("Compare and roll back").click()
    console.approve()
    newest = console.front.locator("li").first
    expect(newest.locator("del")).to_contain_text(["echo first", "Every day at 04:00"])
    expect(newest.locator("ins")).to_contain_text(["echo second", "Every day at 05:00"])
    console.check("history")
    console.button("Roll back to revision {0}", 1).click()
    console.approve()

    console.shows("Revision {0}", 3)
    assert script_of(store) == "echo same\necho first"
    assert editing.get(store, "default", "hello").triggers[0].spec.config["expression"] == "0 4 * * *"
