from tests.upgrade import release


def migrations(root):
    packages = [init.parent for init in root.glob("*/__init__.py")]
    return [file for package in packages for file in package.glob("**/migrations/[0-9]*.py")]


def test_every_released_migration_is_still_here_byte_for_byte():
    """An app's folder may move. Databases know a migration by its name, so that may not change."""
    today = {(file.name, file.read_bytes()) for file in migrations(release.CHECKOUT)}
    released = migrations(release.SOURCE)
    changed = [file for file in released if (file.name, file.read_bytes()) not in today]
    assert released and not changed, "Leave these as they were released, and add a new migration."
