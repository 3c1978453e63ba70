"""`Client.info`."""


def test_the_user_is_the_author_of_commits(project, monkeypatch):
    monkeypatch.setenv("HEADRACE_AUTHOR", "nightly")
    info = project.client.info()
    project.write({"a.sql": "SELECT 1 AS n"}).build(branch=f"{info.user.username}.trial")
    assert list(project.client.get_commits("nightly.trial", filter_by_author_username="nightly"))
    assert info.organization is None and info.runners[0].hostname
