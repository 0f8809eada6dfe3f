double fabs(double), sqrt(double);
float fabsf(float), sqrtf(float);
