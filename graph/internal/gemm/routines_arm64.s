//go:build !purego

// Avo has no arm64, so these are written out. Sums are in V8 to V31, four to a row of
// the tile; a row of B is in V0 to V3, and elements of A take turns in V4 and V5.

#include "textflag.h"

#define C R0
#define C_ROW R1
#define A_ROW R2
#define A_STEP R3
#define B_NEXT R4
#define B_STEP R5
#define DEPTH R6
#define ADD_C R7

#define ARGUMENTS \
	MOVD  c+0(FP), C;           \
	MOVD  cRow+8(FP), C_ROW;    \
	MOVD  a+16(FP), R8;         \
	MOVD  aRow+24(FP), A_ROW;   \
	MOVD  aStep+32(FP), A_STEP; \
	MOVD  b+40(FP), B_NEXT;     \
	MOVD  bStep+48(FP), B_STEP; \
	MOVD  depth+56(FP), DEPTH;  \
	MOVBU add+64(FP), ADD_C;    \
	LSL   $2, C_ROW;            \
	LSL   $2, A_ROW;            \
	LSL   $2, A_STEP;           \
	LSL   $2, B_STEP;           \
	FMOVS $1.0, F6;             \
	VDUP  V6.S[0], V6.S4

#define ZERO(s0, s1, s2, s3) \
	VMOVI $0, s0.B16; \
	VMOVI $0, s1.B16; \
	VMOVI $0, s2.B16; \
	VMOVI $0, s3.B16

#define LOAD_B VLD1.P (B_NEXT)(B_STEP), [V0.S4, V1.S4, V2.S4, V3.S4]

// ACCUMULATE adds x times V0 to V3.
#define ACCUMULATE(x, s0, s1, s2, s3) \
	VFMLA V0.S4, x.S4, s0.S4; \
	VFMLA V1.S4, x.S4, s1.S4; \
	VFMLA V2.S4, x.S4, s2.S4; \
	VFMLA V3.S4, x.S4, s3.S4

// STEP adds the next element of a row of A times the row of B.
#define STEP(row, x, s0, s1, s2, s3) \
	VLD1R (row), [x.S4]; \
	ADD   A_STEP, row;   \
	ACCUMULATE(x, s0, s1, s2, s3)

// STORE writes a row of C, after adding 1 times what it holds if that was asked.
#define STORE(s0, s1, s2, s3) \
	CBZ  ADD_C, 6(PC);                      \
	VLD1 (C), [V0.S4, V1.S4, V2.S4, V3.S4]; \
	ACCUMULATE(V6, s0, s1, s2, s3);         \
	VST1 [s0.S4, s1.S4, s2.S4, s3.S4], (C); \
	ADD  C_ROW, C

TEXT ·tileNEON(SB), NOSPLIT, $0-65
	ARGUMENTS
	ADD A_ROW, R8, R9
	ADD A_ROW, R9, R10
	ADD A_ROW, R10, R11
	ADD A_ROW, R11, R12
	ADD A_ROW, R12, R13
	ZERO(V8, V9, V10, V11)
	ZERO(V12, V13, V14, V15)
	ZERO(V16, V17, V18, V19)
	ZERO(V20, V21, V22, V23)
	ZERO(V24, V25, V26, V27)
	ZERO(V28, V29, V30, V31)

loop:
	LOAD_B
	STEP(R8, V4, V8, V9, V10, V11)
	STEP(R9, V5, V12, V13, V14, V15)
	STEP(R10, V4, V16, V17, V18, V19)
	STEP(R11, V5, V20, V21, V22, V23)
	STEP(R12, V4, V24, V25, V26, V27)
	STEP(R13, V5, V28, V29, V30, V31)
	SUBS $1, DEPTH
	BNE  loop

	STORE(V8, V9, V10, V11)
	STORE(V12, V13, V14, V15)
	STORE(V16, V17, V18, V19)
	STORE(V20, V21, V22, V23)
	STORE(V24, V25, V26, V27)
	STORE(V28, V29, V30, V31)
	RET

TEXT ·rowNEON(SB), NOSPLIT, $0-65
	ARGUMENTS
	ZERO(V8, V9, V10, V11)

loop:
	LOAD_B
	STEP(R8, V4, V8, V9, V10, V11)
	SUBS $1, DEPTH
	BNE  loop

	STORE(V8, V9, V10, V11)
	RET
