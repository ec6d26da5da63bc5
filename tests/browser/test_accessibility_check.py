from tests.support.accessibility import violations

PAGE = """<html lang="en"><title>A page</title>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'">
<main><h1>A page</h1>{}</main>"""


def test_the_check_tells_a_field_with_a_label_from_one_without(new_page):
    page = new_page()
    page.set_content(PAGE.format("<label>Name <input></label>"))
    assert violations(page) == []
    page.set_content(PAGE.format("<input>"))
    assert [line.partition(":")[0] for line in violations(page)] == ["label"]
