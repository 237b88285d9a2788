"""The result of each test that a check runs, from the test frameworks that Charter knows or from JUnit XML."""
