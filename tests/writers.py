"""A MIP written to a file by other people's programs."""

import numpy as np

INF = np.inf


def columns(mip):
    return zip(mip.names, mip.lower.tolist(), mip.upper.tolist(), mip.integer.tolist(), strict=True)


def rows(mip):
    """Each row's name, limits, and pairs of a variable's index and its coefficient."""
    for i, dense in enumerate(mip.matrix.toarray().tolist()):
        terms = [(j, a) for j, a in enumerate(dense) if a]
        yield mip.row_names[i], float(mip.row_lower[i]), float(mip.row_upper[i]), terms


def finite(value):
    return None if abs(value) == INF else value


def highs(mip, path):
    import highspy

    model = highspy.Highs()
    model.silent()
    for j, (name, low, high, whole) in enumerate(columns(mip)):
        model.addVariable(low, high, mip.cost[j], highspy.HighsVarType(int(whole)), name)
    for i, (name, low, high, terms) in enumerate(rows(mip)):
        model.addRow(low, high, len(terms), *map(np.array, zip(*terms, strict=True)))
        model.passRowName(i, name)
    model.changeObjectiveOffset(mip.constant)
    model.changeObjectiveSense(highspy.ObjSense(1 if mip.sense == "min" else -1))
    model.writeModel(str(path))


def glpk(mip, path, fixed=False):
    import swiglpk as g

    def kind(low, high):
        kinds = [[g.GLP_FR, g.GLP_UP], [g.GLP_LO, g.GLP_DB]]
        return g.GLP_FX if low == high else kinds[low > -INF][high < INF]

    g.glp_term_out(g.GLP_OFF)
    model = g.glp_create_prob()
    g.glp_set_obj_dir(model, g.GLP_MIN if mip.sense == "min" else g.GLP_MAX)
    g.glp_set_obj_coef(model, 0, mip.constant)
    for name, low, high, whole in columns(mip):
        j = g.glp_add_cols(model, 1)
        g.glp_set_col_name(model, j, name)
        g.glp_set_col_bnds(model, j, kind(low, high), low, high)
        g.glp_set_col_kind(model, j, g.GLP_IV if whole else g.GLP_CV)
        g.glp_set_obj_coef(model, j, mip.cost[j - 1])
    for name, low, high, terms in rows(mip):
        i = g.glp_add_rows(model, 1)
        g.glp_set_row_name(model, i, name)
        g.glp_set_row_bnds(model, i, kind(low, high), low, high)
        index, value = g.intArray(len(terms) + 1), g.doubleArray(len(terms) + 1)
        for k, (j, a) in enumerate(terms, 1):
            index[k], value[k] = j + 1, a
        g.glp_set_mat_row(model, i, len(terms), index, value)
    if path.suffix == ".lp":
        g.glp_write_lp(model, None, str(path))
    else:
        g.glp_write_mps(model, g.GLP_MPS_DECK if fixed else g.GLP_MPS_FILE, None, str(path))
    g.glp_delete_prob(model)


def glpk_fixed(mip, path):
    glpk(mip, path, fixed=True)


def pulp(mip, path, **options):
    import pulp as p

    model = p.LpProblem("m", p.LpMinimize if mip.sense == "min" else p.LpMaximize)
    add = getattr(model, "add_variable", p.LpVariable)
    x = [
        add(name, finite(low), finite(high), "Integer" if whole else "Continuous")
        for name, low, high, whole in columns(mip)
    ]
    model += p.lpSum(a * v for a, v in zip(mip.cost.tolist(), x, strict=True)) + mip.constant
    for name, low, high, terms in rows(mip):
        used, name = p.lpSum(a * x[j] for j, a in terms), name.lstrip("_")  # as PuLP 4 demands
        if low == high:
            model += used == low, name
            continue
        if low > -INF:
            model += used >= low, name
        if high < INF:
            model += used <= high, name + "2" * (low > -INF)
    (model.writeLP if path.suffix == ".lp" else model.writeMPS)(str(path), **options)


def pulp_objsense(mip, path):
    pulp(mip, path, with_objsense=True)


def pyomo(mip, path):
    import pyomo.environ as p

    model = p.ConcreteModel()
    model.x, model.c = p.Var(mip.names), p.Constraint(mip.row_names)
    x = [model.x[name] for name in mip.names]
    for v, (_, low, high, whole) in zip(x, columns(mip), strict=True):
        v.domain, v.bounds = p.Integers if whole else p.Reals, (finite(low), finite(high))
    for name, low, high, terms in rows(mip):
        model.c[name] = (finite(low), sum(a * x[j] for j, a in terms), finite(high))
    cost = sum(a * v for a, v in zip(mip.cost.tolist(), x, strict=True)) + mip.constant
    model.o = p.Objective(expr=cost, sense=p.minimize if mip.sense == "min" else p.maximize)
    model.write(str(path), io_options={"symbolic_solver_labels": True})


def ortools(mip, path):
    from ortools.linear_solver import pywraplp

    model = pywraplp.Solver.CreateSolver("SCIP")
    x = [model.Var(low, high, whole, name) for name, low, high, whole in columns(mip)]
    for name, low, high, terms in rows(mip):
        row = model.RowConstraint(low, high, name)
        for j, a in terms:
            row.SetCoefficient(x[j], a)
    goal = model.Objective()
    for v, a in zip(x, mip.cost.tolist(), strict=True):
        goal.SetCoefficient(v, a)
    goal.SetOffset(mip.constant)
    goal.SetOptimizationDirection(mip.sense == "max")
    lp = path.suffix == ".lp"
    text = model.ExportModelAsLpFormat(False) if lp else model.ExportModelAsMpsFormat(False, False)
    path.write_text(text, encoding="utf-8")


def scip(mip, path):
    import pyscipopt as p

    model = p.Model()
    model.hideOutput()
    x = [
        model.addVar(name, "I" if whole else "C", finite(low), finite(high), a)
        for (name, low, high, whole), a in zip(columns(mip), mip.cost.tolist(), strict=True)
    ]
    for name, low, high, terms in rows(mip):
        used = p.quicksum(a * x[j] for j, a in terms)
        model.addCons(p.ExprCons(used, finite(low), finite(high)), name)
    (model.setMinimize if mip.sense == "min" else model.setMaximize)()
    model.addObjoffset(mip.constant)
    model.writeProblem(str(path), verbose=False)


def gurobi(mip, path):
    import gurobipy as g

    with g.Env(params={"OutputFlag": 0}) as env, g.Model(env=env) as model:
        x = [
            model.addVar(low, high, a, "I" if whole else "C", name)
            for (name, low, high, whole), a in zip(columns(mip), mip.cost.tolist(), strict=True)
        ]
        for name, low, high, terms in rows(mip):
            used = g.quicksum(a * x[j] for j, a in terms)
            if -INF < low < high < INF:
                model.addRange(used, low, high, name)
            else:
                sense = "=" if low == high else "<" if high < INF else ">"
                model.addLConstr(used, sense, high if high < INF else low, name)
        model.ObjCon, model.ModelSense = mip.constant, 1 if mip.sense == "min" else -1
        model.write(str(path))


def cplex(mip, path):
    import cplex as c

    model = c.Cplex()
    for stream in ("results", "warning", "log"):
        getattr(model, f"set_{stream}_stream")(None)
    for (name, low, high, whole), a in zip(columns(mip), mip.cost.tolist(), strict=True):
        model.variables.add([a], [low], [high], "I" if whole else "C", [name])
    for name, low, high, terms in rows(mip):
        sense = "E" if low == high else "L" if low == -INF else "G" if high == INF else "R"
        limits = [high if sense == "L" else low], [high - low if sense == "R" else 0]
        model.linear_constraints.add([list(zip(*terms, strict=True))], sense, *limits, [name])
    model.objective.set_offset(mip.constant)
    model.objective.set_sense(1 if mip.sense == "min" else -1)
    model.write(str(path))
