"""The vocabulary that is stored and public: recipes, trials, attempts, reports and states."""
