#include "shm/flow/formula.h"

#include "shm/base/fail.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS_MAX = 256, NESTING_MAX = 32 };

/* Binary operators are their own characters. */
enum { OP_NUMBER = 1, OP_NAME, OP_MIN, OP_MAX, OP_FLOOR };

struct step {
    uint32_t op;
    uint32_t name;
    double number;
};

/* Steps in postfix order. */
struct mc_formula {
    uint32_t count;
    struct step steps[];
};

struct parser {
    const char *at;
    const char *const *names;
    uint32_t name_count;
    uint32_t nesting;
    uint32_t count;
    struct step steps[STEPS_MAX];
};

static bool parse_level(struct parser *parser, size_t level);

static bool emit(struct parser *parser, struct step step)
{
    if (parser->count == STEPS_MAX)
        return false;
    parser->steps[parser->count++] = step;
    return true;
}

static bool accept(struct parser *parser, const char *token)
{
    parser->at += strspn(parser->at, " \t\n");
    if (strncmp(parser->at, token, strlen(token)) != 0)
        return false;
    parser->at += strlen(token);
    return true;
}

/* By hand, because strtod() follows the host program's locale. */
static bool parse_number(struct parser *parser)
{
    double digits = 0;
    double scale = 1;
    for (; isdigit((unsigned char)*parser->at); parser->at++)
        digits = digits * 10 + (*parser->at - '0');
    if (*parser->at == '.') {
        for (parser->at++; isdigit((unsigned char)*parser->at); parser->at++) {
            digits = digits * 10 + (*parser->at - '0');
            scale *= 10;
        }
    }
    return emit(parser, (struct step){.op = OP_NUMBER, .number = digits / scale});
}

static bool parse_name(struct parser *parser)
{
    size_t length = strspn(parser->at, "abcdefghijklmnopqrstuvwxyz0123456789_.");
    for (uint32_t i = 0; length && i < parser->name_count; i++) {
        const char *name = parser->names[i];
        if (name && strlen(name) == length && memcmp(name, parser->at, length) == 0) {
            parser->at += length;
            return emit(parser, (struct step){.op = OP_NAME, .name = i});
        }
    }
    return false;
}

static bool parse_arguments(struct parser *parser, uint32_t op)
{
    return parse_level(parser, 0) && accept(parser, ",") && parse_level(parser, 0) &&
           accept(parser, ")") && emit(parser, (struct step){.op = op});
}

static bool parse_operand(struct parser *parser)
{
    if (accept(parser, "("))
        return parse_level(parser, 0) && accept(parser, ")");
    if (accept(parser, "floor("))
        return parse_level(parser, 0) && accept(parser, ")") &&
               emit(parser, (struct step){.op = OP_FLOOR});
    if (accept(parser, "min("))
        return parse_arguments(parser, OP_MIN);
    if (accept(parser, "max("))
        return parse_arguments(parser, OP_MAX);
    return isdigit((unsigned char)*parser->at) ? parse_number(parser) : parse_name(parser);
}

static const char *const levels[][4] = {{"<", ">", "=="}, {"+", "-"}, {"*", "/"}};

static uint32_t accept_operator(struct parser *parser, size_t level)
{
    for (const char *const *token = levels[level]; *token; token++)
        if (accept(parser, *token))
            return (unsigned char)**token;
    return 0;
}

static bool parse_level(struct parser *parser, size_t level)
{
    if (level == MC_COUNT(levels)) {
        bool parsed = ++parser->nesting <= NESTING_MAX && parse_operand(parser);
        parser->nesting--;
        return parsed;
    }
    if (!parse_level(parser, level + 1))
        return false;
    for (uint32_t op; (op = accept_operator(parser, level));)
        if (!parse_level(parser, level + 1) || !emit(parser, (struct step){.op = op}))
            return false;
    return true;
}

int mc_formula_create(const char *text, const char *const *names, uint32_t name_count,
                      struct mc_formula **formula_out, struct mc_error *err)
{
    *formula_out = NULL;
    if (!text || !*text)
        return 0;
    struct parser parser = {.at = text, .names = names, .name_count = name_count};
    if (!parse_level(&parser, 0) || *parser.at)
        return mc_fail(err, MC_ERR_INVALID,
                       "the formula \"%s\" goes wrong at \"%.20s\"; use at most %d numbers, "
                       "operators and names of inputs or parameters",
                       text, parser.at, STEPS_MAX);
    struct mc_formula *formula = malloc(sizeof *formula + parser.count * sizeof(struct step));
    if (!formula)
        return mc_fail_memory(err);
    formula->count = parser.count;
    memcpy(formula->steps, parser.steps, parser.count * sizeof(struct step));
    *formula_out = formula;
    return 0;
}

void mc_formula_destroy(struct mc_formula *formula)
{
    free(formula);
}

static double apply(uint32_t op, double a, double b)
{
    switch (op) {
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '*':
        return a * b;
    case '/':
        return a / b;
    case '<':
        return a < b;
    case '>':
        return a > b;
    case '=':
        return a == b;
    case OP_MIN:
        return fmin(a, b);
    default:
        return fmax(a, b);
    }
}

uint64_t mc_formula_run(const struct mc_formula *formula, const double *values)
{
    double below[STEPS_MAX];
    double top = 0;
    uint32_t depth = 0;
    for (uint32_t i = 0; i < formula->count; i++) {
        const struct step *step = &formula->steps[i];
        if (step->op == OP_NUMBER || step->op == OP_NAME) {
            below[depth++] = top;
            top = step->op == OP_NAME ? values[step->name] : step->number;
        } else if (step->op == OP_FLOOR) {
            top = floor(top);
        } else if (depth) {
            top = apply(step->op, below[--depth], top);
        }
    }
    if (!(top > 0))
        return 0;
    int64_t whole = top < (double)MC_FORMULA_MAX ? (int64_t)top : (int64_t)MC_FORMULA_MAX;
    return whole + ((double)whole < top && whole < (int64_t)MC_FORMULA_MAX);
}
