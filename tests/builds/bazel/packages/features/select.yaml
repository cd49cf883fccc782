[answer, absent]
