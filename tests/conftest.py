from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The whole run is the longest test, so it starts first and the others share the rest."""
    items.sort(key=lambda item: item.path.name != "test_run.py")
