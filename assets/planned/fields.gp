\\ What `decisieve fields` asks of PARI/GP. Each call of `answer` prints one line of JSON.
\\ A decic is [b1, ..., b10], and a quintic over K = Q(sqrt D) is its ten components on 1 and w.

answer(task) = print(iferr(task(), E, Str("error: ", strjoin(strsplit(Str(E), "\n"), " "))));

decic(b) = Pol(concat(1, b));
omega_of(D) = quadgen(if (D % 4 == 1, D, 4 * D));
components(g) = concat([[real(a), imag(a)] | a <- Vec(g)[2..6]]);

\\ Whether the tables that polgalois needs in degree 10 are installed.
has_galois_data() = iferr(polgalois(x^10 - x^5 - 1)[3] == 4, E, 0, errname(E) == "e_FILE");

\\ The polynomial by which the LMFDB knows the decic's field.
reduced(b) = Vec(polredabs(decic(b)))[2..11];

\\ [D, g] for a decic g*conj(g), or null if no search could have found it. The limit on the roots'
\\ spread keeps the discriminant small enough to be factored.
split(b) = {
  my(f = decic(b), quadratics, D, w, g, r);
  if (!polisirreducible(f) || normlp(polroots(f)) > 3000, return("null"));
  quadratics = nfsubfields(f, 2);
  if (!#quadratics, return("null"));
  D = core(poldisc(quadratics[1][1]));
  w = omega_of(D);
  g = subst(lift(nffactor(quadpoly(w.disc, y), f)[1, 1]), y, w);
  r = [polroots(1.0 * h) | h <- [g, conj(g)]];
  if (abs(D) >= 2^30 || vecsum([norml2(z) - norm(vecsum(z)) / 5 | z <- r]) > 2100, return("null"));
  r = [components(h) | h <- [g, conj(g)]];
  r = vecsort(r, [2, 4, 6, 8, 10])[2];
  if (normlp(r) >= 2^31, "null", [D, r]);
}

\\ The normalised forms of the quintic g. `root` is sqrt D on the basis 1, w.
normalised(g, root) = {
  my(forms = List());
  foreach([g, conj(g), -subst(g, x, -x), -subst(conj(g), x, -x)], h,
    my(a1 = polcoef(h, 4), v = imag(a1) / imag(root) % 5, u = real(a1 - v * root) % 5, c);
    if (u > 2 || v > 2, next);
    c = components(subst(h, x, x + (u + v * root - a1) / 5));
    if ((u * v || c[4] >= 0) && (u || v || lex([c[6], c[5]], [0, 0]) >= 0), listput(forms, c)));
  Set(forms);
}

\\ Every normalised quintic of the field L within Martinet's bound, each as [s, g], where s is the
\\ least scale that holds it, in thousandths. The map a -> 5*a - Tr_{L/K}(a) has the kernel O_K,
\\ and T2 of an image is 25 times the size. So the quintics are the short vectors of its image.
short_quintics(L, D) = {
  my(w = omega_of(D), root = if (D % 4 == 1, 2 * w - 1, w), found = List());
  my(r = nfalgtobasis(L, nfroots(L, x^2 - D)[1]), one = nfalgtobasis(L, 1), basis = matid(10));
  my(rational = [nfelttrace(L, e) / 2 | e <- Vec(basis)]);
  my(irrational = [nfelttrace(L, nfeltmul(L, e, r)) / (2 * D) | e <- Vec(basis)]);
  my([image, U] = mathnf(5 * basis - Mat(one) * Mat(rational) - Mat(r) * Mat(irrational), 1));
  my(lifts = U[, 3..10], sizes = image~ * L.t2 * image / 25);
  my(limit = 2 * sqrtn(abs(L.disc / (25 * w.disc)), 8) * (1 + 2^-20));
  my(relative_trace = rational + root * irrational);
  foreach(Vec(qfminim((sizes + sizes~) / 2, 1.001 * limit, , 2)[3]), v,
    my(scale = ceil(1000 * (v~ * sizes * v) / limit), power = one, sums = vector(5), a = vector(6));
    if (scale > 1000, next);
    \\ Newton's identities give the coefficients from the power sums.
    a[1] = 1;
    for (k = 1, 5,
      power = nfalgtobasis(L, nfeltmul(L, power, lifts * v));
      sums[k] = relative_trace * power;
      a[k + 1] = -sum(i = 1, k, sums[i] * a[k + 1 - i]) / k);
    foreach(normalised(Pol(a), root), g, listput(found, [scale, g])));
  Set(found);
}

\\ [disc L, r1, T, the factors of B, the short quintics], for the field of a reduced decic.
describe(b, D) = {
  my(L = nfinit(subst(decic(b), x, y)), B = factor(abs(L.disc / omega_of(D).disc^5)));
  [Str(L.disc), L.r1, polgalois(decic(b))[3], [Vec(p) | p <- Vec(B~)], short_quintics(L, D)];
}
