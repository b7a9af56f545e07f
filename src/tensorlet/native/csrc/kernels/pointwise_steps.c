// The steps of pointwise programs. Each is named for its op and its dtype, as `Sub:float32` or `Cast_int32:float32`.
#include "../runtime/run.h"

#include "functions.h"
#include "pointwise.h"

typedef float float32;
typedef double float64;
typedef int8_t int8;
typedef int16_t int16;
typedef int32_t int32;
typedef int64_t int64;
typedef uint8_t uint8;
typedef uint16_t uint16;
typedef uint32_t uint32;
typedef uint64_t uint64;
typedef uint8_t boolean;
typedef String string;
typedef struct {
    float re, im;
} complex64;
typedef struct {
    double re, im;
} complex128;

static inline int32 clamped(int32 x, int32 least, int32 most) { return x < least ? least : x > most ? most : x; }

// The lists of steps below are read twice: to define the functions, and to fill the table. In each expression, the
// operands are a, b and c. EACH is for elements, VECTORS for vectors of floats, and CHECKED has a condition too.
#define SIGNATURE(op, type) static bool op##_##type(void *to, const void *as, const void *bs, const void *cs, int64_t n)
#define OPERAND(type, name, value) __attribute__((unused)) type name = value

#define DEFINE_EACH(op, type, A, B, Y, ...)    \
    SIGNATURE(op, type) {                      \
        SIMD                                   \
        for (int64_t i = 0; i < n; i++) {      \
            OPERAND(A, a, ((const A *)as)[i]); \
            OPERAND(B, b, ((const B *)bs)[i]); \
            OPERAND(B, c, ((const B *)cs)[i]); \
            ((Y *)to)[i] = __VA_ARGS__;        \
        }                                      \
        return true;                           \
    }
#define DEFINE_CHECKED(op, type, condition, ...)                       \
    SIGNATURE(op, type) {                                              \
        for (int64_t i = 0; i < n; i++) {                              \
            type a = ((const type *)as)[i], b = ((const type *)bs)[i]; \
            if (!(condition)) return false;                            \
            ((type *)to)[i] = (type)(__VA_ARGS__);                     \
        }                                                              \
        return true;                                                   \
    }
#define DEFINE_VECTORS(op, type, ...)                                \
    SIGNATURE(op, type) {                                            \
        EACH_VECTOR(n, {                                             \
            OPERAND(Vector, a, load_part((const T *)as + i, lanes)); \
            OPERAND(Vector, b, load_part((const T *)bs + i, lanes)); \
            OPERAND(Vector, c, load_part((const T *)cs + i, lanes)); \
            store_part((T *)to + i, __VA_ARGS__, lanes);             \
        });                                                          \
        return true;                                                 \
    }

#define SAME(op, type, ...) EACH(op, type, type, type, type, (type)(__VA_ARGS__))
#define TEST(op, type, ...) EACH(op, type, type, type, boolean, (boolean)(__VA_ARGS__))
#define SELECT(type) EACH(SelectV2, type, boolean, type, type, a ? b : c)
#define LIBM(type, name) _Generic((type)0, float: name##f, double: name)

// clang-format off
#define REAL_STEPS(type)             \
    SAME(AddV2, type, a + b)         \
    SAME(Sub, type, a - b)           \
    SAME(Mul, type, a * b)           \
    SAME(Neg, type, -a)              \
    TEST(Less, type, a < b)          \
    TEST(LessEqual, type, a <= b)    \
    TEST(Greater, type, a > b)       \
    TEST(GreaterEqual, type, a >= b) \
    TEST(Equal, type, a == b)        \
    TEST(NotEqual, type, a != b)     \
    SELECT(type)

#define INTEGER_STEPS(type)                    \
    REAL_STEPS(type)                           \
    SAME(Maximum, type, a > b ? a : b)         \
    SAME(Minimum, type, a < b ? a : b)         \
    SAME(BitwiseAnd, type, a & b)              \
    SAME(BitwiseOr, type, a | b)               \
    SAME(BitwiseXor, type, a ^ b)              \
    SAME(Invert, type, ~a)                     \
    SAME(LeftShift, type, (uint64)a << SHIFT)  \
    SAME(RightShift, type, a >> SHIFT)
#define SHIFT min(max(b, 0), 8 * sizeof a - 1)

// The least integer divided by -1 would trap.
#define SIGNED_STEPS(type)                                                                           \
    INTEGER_STEPS(type)                                                                              \
    SAME(Abs, type, a < 0 ? -a : a)                                                                  \
    SAME(Sign, type, (a > 0) - (a < 0))                                                              \
    SAME(Relu, type, a > 0 ? a : 0)                                                                  \
    CHECKED(TruncateDiv, type, b, b == -1 ? -a : a / b)                                              \
    CHECKED(TruncateMod, type, b, b == -1 ? 0 : a % b)                                               \
    CHECKED(FloorDiv, type, b, b == -1 ? -a : a / b - (a % b && (a ^ b) < 0))                        \
    CHECKED(FloorMod, type, b, b == -1 ? 0 : a % b + (a % b && (a ^ b) < 0 ? b : 0))                 \
    CHECKED(Pow, type, b >= 0, integer_power((uint64)a, (uint64)b))

#define FLOAT_STEPS(type)                                                                                    \
    REAL_STEPS(type)                                                                                         \
    SAME(RealDiv, type, a / b)                                                                               \
    SAME(Reciprocal, type, 1 / a)                                                                            \
    SAME(Sign, type, a > 0 ? 1 : a < 0 ? -1 : a == 0 ? 0 : a)                                                \
    SAME(Sqrt, type, LIBM(type, sqrt)(a))                                                                    \
    SAME(Floor, type, LIBM(type, floor)(a))                                                                  \
    SAME(Ceil, type, LIBM(type, ceil)(a))                                                                    \
    SAME(Round, type, LIBM(type, rint)(a))                                                                   \
    SAME(FloorDiv, type, LIBM(type, floor)(a / b))                                                           \
    SAME(TruncateMod, type, LIBM(type, fmod)(a, b))                                                          \
    SAME(FloorMod, type, floor_mod(a, b))                                                                    \
    SAME(Tan, type, LIBM(type, tan)(a))                                                                      \
    SAME(Asin, type, LIBM(type, asin)(a))                                                                    \
    SAME(Acos, type, LIBM(type, acos)(a))                                                                    \
    SAME(Atan, type, LIBM(type, atan)(a))                                                                    \
    SAME(Atan2, type, LIBM(type, atan2)(a, b))                                                               \
    SAME(Sinh, type, LIBM(type, sinh)(a))                                                                    \
    SAME(Cosh, type, LIBM(type, cosh)(a))                                                                    \
    SAME(Asinh, type, LIBM(type, asinh)(a))                                                                  \
    SAME(Acosh, type, LIBM(type, acosh)(a))                                                                  \
    SAME(Atanh, type, LIBM(type, atanh)(a))                                                                  \
    SAME(ReluGrad, type, a * (type)(b > 0))                                                                  \
    SAME(Relu6Grad, type, a * (type)((b > 0) & (b < 6)))                                                     \
    TEST(IsNan, type, a != a)                                                                                \
    TEST(IsInf, type, LIBM(type, fabs)(a) == INFINITY)                                                       \
    TEST(IsFinite, type, LIBM(type, fabs)(a) < INFINITY)                                                     \
    VECTORS(Abs, type, magnitude(a))                                                                         \
    VECTORS(Maximum, type, maximum(a, b))                                                                    \
    VECTORS(Minimum, type, minimum(a, b))                                                                    \
    VECTORS(Relu, type, at_least(a, splat(0)))                                                               \
    VECTORS(Relu6, type, at_most(at_least(a, splat(0)), splat(6)))                                           \
    VECTORS(Prelu, type, choose(a > 0, a, a * b))                                                            \
    VECTORS(Elu, type, choose(a < 0, F(bounded_expm1)(a), a))                                                \
    VECTORS(Selu, type, choose(a < 0, (T)SELU_SCALE_ALPHA * F(bounded_expm1)(a), (T)SELU_SCALE * a))         \
    VECTORS(Exp, type, F(exp)(a))                                                                            \
    VECTORS(Expm1, type, F(expm1)(a))                                                                        \
    VECTORS(Log, type, F(log)(a))                                                                            \
    VECTORS(Log1p, type, F(log1p)(a))                                                                        \
    VECTORS(Sin, type, F(turned_sine)(a, 0))                                                                 \
    VECTORS(Cos, type, F(turned_sine)(a, 1))                                                                 \
    VECTORS(Tanh, type, F(tanh)(a))                                                                          \
    VECTORS(Sigmoid, type, F(sigmoid)(a))                                                                    \
    VECTORS(Softplus, type, F(softplus)(a))
#define SELU_SCALE 1.0507009873554805
#define SELU_SCALE_ALPHA 1.7580993408473768

#define FLOAT32_STEPS                                                                                       \
    FLOAT_STEPS(float32)                                                                                    \
    VECTORS(Pow, float32, pow_float(a, b))                                                                  \
    VECTORS(Erf, float32, erf_float(a))                                                                     \
    VECTORS(Erfc, float32, erfc_float(a))                                                                   \
    VECTORS(Gelu, float32, 0.5f * a * erfc_float(a * -(T)M_SQRT1_2))                                        \
    VECTORS(TanhGelu, float32, a * sigmoid_float((T)(2 * M_2_SQRTPI * M_SQRT1_2) * a * (1 + 0.044715f * a * a))) \
    SAME(RoundToBfloat16, float32, round_to_bfloat16(a))

#define FLOAT64_STEPS           \
    FLOAT_STEPS(float64)        \
    SAME(Pow, float64, pow(a == 0 ? copysign(0, a) : a, b)) \
    SAME(Erf, float64, erf(a))  \
    SAME(Erfc, float64, erfc(a))

#define COMPLEX(op, type, ...) EACH(op, type, type, type, type, (type){__VA_ARGS__})
#define COMPLEX_STEPS(type, part)                                                  \
    COMPLEX(AddV2, type, a.re + b.re, a.im + b.im)                                 \
    COMPLEX(Sub, type, a.re - b.re, a.im - b.im)                                   \
    COMPLEX(Mul, type, a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re)       \
    COMPLEX(Neg, type, -a.re, -a.im)                                               \
    EACH(Exp, type, type, type, type, exp_of_##type(a))                            \
    COMPLEX(Conj, type, a.re, -a.im)                                               \
    EACH(Complex, part, part, part, type, (type){a, b})                            \
    EACH(Cast_##part, type, part, part, type, (type){a, 0})                        \
    EACH(Real, type, type, type, part, a.re)                                       \
    EACH(Imag, type, type, type, part, a.im)                                       \
    EACH(Angle, type, type, type, part, LIBM(part, atan2)(a.im, a.re))

#define CAST(from, to) EACH(Cast_##from, to, from, from, to, (to)a)
// Out of a narrow integer's range, a float saturates and an integer wraps around. See `saturates` in casts.py.
#define NARROW(from, to, least, most) \
    EACH(Cast_##from, to, from, from, to, (to)((from)0.5 == 0 ? (int32)a : clamped((int32)a, least, most)))
#define COMMON_CASTS(from)                                                          \
    CAST(from, float32) CAST(from, float64) CAST(from, int32) CAST(from, int64)     \
    NARROW(from, uint8, 0, UINT8_MAX) EACH(Cast_##from, boolean, from, from, boolean, a != 0)
#define ALL_CASTS(from)                                            \
    COMMON_CASTS(from) NARROW(from, int8, INT8_MIN, INT8_MAX)      \
    NARROW(from, int16, INT16_MIN, INT16_MAX) NARROW(from, uint16, 0, UINT16_MAX)

#ifdef __FLT16_MAX__
typedef _Float16 float16;
#define HALF_STEPS                                        \
    CAST(float16, float32)                                \
    CAST(float32, float16)                                \
    SAME(RoundToFloat16, float32, (float16)a)
#else
#define HALF_STEPS
#endif

#define OTHER_STEPS                                                                                          \
    SIGNED_STEPS(int32) SIGNED_STEPS(int64) INTEGER_STEPS(uint8)                                             \
    COMPLEX_STEPS(complex64, float32) COMPLEX_STEPS(complex128, float64)                                     \
    EACH(ComplexAbs, complex64, complex64, complex64, float32, modulus(a))                                   \
    EACH(ComplexAbs, complex128, complex128, complex128, float64, hypot(a.re, a.im))                         \
    SAME(LogicalAnd, boolean, a & b) SAME(LogicalOr, boolean, a | b) SAME(LogicalNot, boolean, !a)           \
    TEST(Equal, boolean, a == b) TEST(NotEqual, boolean, a != b) SELECT(boolean)                             \
    TEST(Equal, string, equal_strings(a, b)) TEST(NotEqual, string, !equal_strings(a, b)) SELECT(string)     \
    ALL_CASTS(float32) ALL_CASTS(int32) ALL_CASTS(int64) COMMON_CASTS(float64) COMMON_CASTS(uint8)           \
    COMMON_CASTS(boolean) COMMON_CASTS(int8) COMMON_CASTS(int16) COMMON_CASTS(uint16) HALF_STEPS
// clang-format on

static uint64 integer_power(uint64 base, uint64 exponent) {
    uint64 result = 1;
    for (; exponent; exponent /= 2, base *= base)
        if (exponent % 2) result *= base;
    return result;
}

static double floor_mod(double a, double b) {
    double rest = fmod(a, b);
    return rest && (rest < 0) != (b < 0) ? rest + b : rest;
}

INLINE float round_to_bfloat16(float x) {
    union {
        float value;
        uint32 bits;
    } rounded = {x};
    rounded.bits = (rounded.bits + 0x7fff + (rounded.bits >> 16 & 1)) & 0xffff0000;
    return x != x ? x : rounded.value;
}

// In double precision the squares neither overflow nor vanish.
INLINE float modulus(complex64 z) {
    float root = (float)sqrt((double)z.re * z.re + (double)z.im * z.im);
    return ((fabsf(z.re) == INFINITY) | (fabsf(z.im) == INFINITY)) ? INFINITY : root;
}

// A zero stays exact even where the modulus is infinite.
#define DEFINE_COMPLEX_EXP(type, part)                                                       \
    static type exp_of_##type(type z) {                                                      \
        double length = exp(z.re);                                                           \
        return (type){(part)(length * cos(z.im)), z.im ? (part)(length * sin(z.im)) : z.im}; \
    }
DEFINE_COMPLEX_EXP(complex64, float)
DEFINE_COMPLEX_EXP(complex128, double)

static bool equal_strings(String a, String b) {
    return a.size == b.size && (!a.size || !memcmp(a.data, b.data, (size_t)a.size));
}

#define EACH DEFINE_EACH
#define CHECKED DEFINE_CHECKED
#define VECTORS DEFINE_VECTORS
#define T float
FLOAT32_STEPS
#undef T
#define T double
FLOAT64_STEPS
#undef T
OTHER_STEPS
#undef EACH
#undef CHECKED
#undef VECTORS

#define EACH(op, type, ...) {#op ":" #type, op##_##type},
#define CHECKED EACH
#define VECTORS EACH
const NamedStep STEPS[] = {FLOAT32_STEPS FLOAT64_STEPS OTHER_STEPS};

PyObject *pointwise_step_numbers(void) {
    PyObject *numbers = PyDict_New();
    for (size_t i = 0; numbers && i < sizeof STEPS / sizeof *STEPS; i++) {
        PyObject *number = PyLong_FromSize_t(i);
        if (!number || PyDict_SetItemString(numbers, STEPS[i].name, number) < 0) Py_CLEAR(numbers);
        Py_XDECREF(number);
    }
    return numbers;
}
