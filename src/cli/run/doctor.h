/* dagring doctor. */
#ifndef CLI_RUN_DOCTOR_H
#define CLI_RUN_DOCTOR_H

/* Returns the exit status: a failure only if plans cannot run here. */
int doctor(void);

#endif
