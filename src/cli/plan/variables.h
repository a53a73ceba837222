/* The variables that a step sees. Values reach a command only through its environment. */
#ifndef CLI_PLAN_VARIABLES_H
#define CLI_PLAN_VARIABLES_H

#include "cli/plan/step.h"

enum origin { FROM_ENVIRONMENT, FROM_PLAN, FROM_PARAMS, FROM_OUTPUT, FROM_HANDLER_ENV };

struct variable {
	const char *name;
	const char *value; /* NULL if it is declared, but has none now */
	enum origin origin;
	const struct step *source;   /* the producer, or the handler */
	const struct step *conflict; /* another producer, which gave it another value */
	unsigned int layer;	     /* of the scope that declared it */
	bool named;		     /* as a word of the step's command */
	bool iterated;		     /* by a "for_each_line" at or above the step */
};

/* A table of struct variable by name. Values are borrowed, so it must not outlast a callback. */
GHashTable *variables_of(const struct plan *plan, const struct step *step);

/* Why a command cannot be given the variable, for the caller to free; or NULL. */
char *variable_problem(const struct variable *variable);

#endif
