def codes(result):
    return [warning.code for warning in result.warnings]
