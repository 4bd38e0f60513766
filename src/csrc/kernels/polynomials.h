/* Made by tools/fit_polynomials.py. Lowest power first. */
#pragma once

/* 2 (atanh s - s) / s^3 in powers of s^2, for |s| <= 3 - 2 sqrt 2; error 3.1e-16. */
static const double ATANH_TAIL[] = {
    0x1.5555555555558p-1,
    0x1.99999999952e2p-2,
    0x1.2492492df148dp-2,
    0x1.c71c62e5800a1p-3,
    0x1.7462b4ab2ef6bp-3,
    0x1.39fe606542ddep-3,
    0x1.2b584aae78a57p-3,
};

/* (e^x - 1 - x) / x^2 for |x| <= ln 2 / 2; error 1.0e-16. */
static const double EXP_TAIL[] = {
    0x1.0000000000001p-1,
    0x1.5555555555556p-3,
    0x1.5555555553d68p-5,
    0x1.11111111109b5p-7,
    0x1.6c16c17889ef1p-10,
    0x1.a01a01a7c2efep-13,
    0x1.a019b9149a41cp-16,
    0x1.71de0db2f6b19p-19,
    0x1.28917c89a43a7p-22,
    0x1.af389ecfc4b9cp-26,
};

/* 2^x for |x| <= 1 / 2; error 8.1e-13. */
static const double EXP2_ROUGH[] = {
    0x1.0000000000000p+0,
    0x1.62e42fef84cf0p-1,
    0x1.ebfbdff823cedp-3,
    0x1.c6b08dd6fd234p-5,
    0x1.3b2ab7181b755p-7,
    0x1.5d8745a728441p-10,
    0x1.4308ac85aa947p-13,
    0x1.00dc4a532fb8ep-16,
    0x1.63d136366db24p-20,
};
