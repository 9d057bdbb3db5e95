#include "core/dim.h"

#include <algorithm>
#include <bit>
#include <compare>
#include <mutex>
#include <numeric>
#include <set>
#include <stdexcept>

#include "core/condition.h"
#include "core/error.h"

namespace tsrun {

using Factor = Dim::Factor;
using Terms = std::vector<Dim::Term>;

struct Dim::Sum {
  Terms terms;
  Symbols symbols;
  int weight = 0;
};

namespace {

constexpr int heaviest_dim = 8000;

std::int64_t saturated_sum(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  return !__builtin_add_overflow(a, b, &sum) ? sum : a < 0 ? INT64_MIN : INT64_MAX;
}

std::int64_t saturated_product(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (!__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
}

// The order goes by structure, so that an expression reads the same in every process.

std::strong_ordering order_of(Dim a, Dim b);

std::strong_ordering order_of(const Factor* a, const Factor* b) {
  if (a == b) return std::strong_ordering::equal;
  if (a->kind != b->kind) return a->kind <=> b->kind;
  if (a->symbol != nullptr)
    return std::tie(a->symbol->name, a->symbol->kind) <=>
           std::tie(b->symbol->name, b->symbol->kind);
  return a->a != b->a ? order_of(a->a, b->a) : order_of(a->b, b->b);
}

bool precedes(const Factor* a, const Factor* b) { return std::is_lt(order_of(a, b)); }

std::strong_ordering order_of_products(const Dim::Term& a, const Dim::Term& b) {
  if (a.factors.size() != b.factors.size()) return b.factors.size() <=> a.factors.size();
  const auto [x, y] = std::ranges::mismatch(a.factors, b.factors);
  return x == a.factors.end() ? std::strong_ordering::equal : order_of(*x, *y);
}

std::strong_ordering order_of(std::span<const Dim::Term> a, std::span<const Dim::Term> b) {
  if (a.size() != b.size()) return b.size() <=> a.size();
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (a[i].factors != b[i].factors) return order_of_products(a[i], b[i]);
    if (a[i].coefficient != b[i].coefficient) return a[i].coefficient <=> b[i].coefficient;
  }
  return std::strong_ordering::equal;
}

std::strong_ordering order_of(Dim a, Dim b) {
  const std::strong_ordering order = order_of(a.terms(), b.terms());
  return std::is_eq(order) ? a.constant() <=> b.constant() : order;
}

/// The one copy of each distinct part. Lowerings reuse their symbols, so these sets stay small.
template <class Part, class Less>
const Part* shared_copy(Part part, Less /*less*/) {
  static std::mutex mutex;
  static auto* const parts = new std::set<Part, Less>;
  const std::lock_guard lock(mutex);
  if constexpr (std::is_same_v<Part, Symbol>) part.number = parts->size();
  return &*parts->insert(std::move(part)).first;
}

Dim factor_of(Factor factor) {
  return Dim::of(
      shared_copy(factor, [](const Factor& a, const Factor& b) { return precedes(&a, &b); }));
}

/// For a function that does not mind the order of its arguments.
Dim symmetric_factor(Factor::Kind kind, Dim a, Dim b) {
  if (std::is_gt(order_of(a, b))) std::swap(a, b);
  return factor_of({kind, nullptr, a, b});
}

/// A product that was not multiplied out makes any size intricate.
int weight_of(const Factor& factor) {
  const int own = factor.kind == Factor::Kind::Product ? heaviest_dim : 1;
  return own + factor.a.weight() + factor.b.weight();
}

/// With the constant as a last term without factors.
Terms all_terms(Dim size) {
  Terms terms(size.terms().begin(), size.terms().end());
  if (size.constant() != 0) terms.push_back({size.constant(), {}});
  return terms;
}

Dim multiplied_out(Dim a, Dim b) {
  Terms products;
  const Terms others = all_terms(b);
  for (const Dim::Term& x : all_terms(a)) {
    for (const Dim::Term& y : others) {
      products.push_back({saturated_product(x.coefficient, y.coefficient), {}});
      std::ranges::merge(x.factors, y.factors, std::back_inserter(products.back().factors),
                         precedes);
    }
  }
  return Dim::of(std::move(products), 0);
}

const Factor* lone_factor(Dim size) {
  const bool is_lone = size.constant() == 0 && size.terms().size() == 1 &&
                       size.terms()[0].coefficient == 1 && size.terms()[0].factors.size() == 1;
  return is_lone ? size.terms()[0].factors[0] : nullptr;
}

/// Whether `size` is the broadcast of `part` and others.
bool stretches_with(Dim size, Dim part) {
  const Factor* factor = lone_factor(size);
  return size == part || (factor != nullptr && factor->kind == Factor::Kind::Broadcast &&
                          (stretches_with(factor->a, part) || stretches_with(factor->b, part)));
}

/// Two divisions in a row are one, which keeps the sizes after many strides short.
Dim quotient_of(Dim a, std::int64_t divisor) {
  const Factor* inner = lone_factor(a - a.constant());
  const bool merges = inner != nullptr && inner->kind == Factor::Kind::Quotient &&
                      inner->b.is_fixed() && std::max(inner->b.fixed(), divisor) <= INT32_MAX;
  return merges ? (inner->a + a.constant() * inner->b) / (inner->b * divisor)
                : factor_of({Factor::Kind::Quotient, nullptr, a, divisor});
}

/// What is a multiple of the divisor is divided at once, and the rest is put in its lowest terms.
Dim divide_by_number(Dim a, std::int64_t divisor) {
  const std::int64_t rounds_down = a.constant() % divisor < 0 ? 1 : 0;
  const std::int64_t rest = a.constant() % divisor + rounds_down * divisor;
  Terms whole;
  Terms others;
  std::int64_t common = divisor;
  for (const Dim::Term& term : a.terms()) {
    common = std::gcd(common, term.coefficient % divisor);
    (term.coefficient % divisor == 0 ? whole : others).push_back(term);
  }
  for (Dim::Term& term : whole) term.coefficient /= divisor;
  for (Dim::Term& term : others) term.coefficient /= common;
  const Dim quotient = Dim::of(std::move(whole), a.constant() / divisor - rounds_down);
  if (others.empty()) return quotient;
  return quotient + quotient_of(Dim::of(std::move(others), rest / common), divisor / common);
}

std::string operand_text(Dim size) {
  const Factor* factor = lone_factor(size);
  const bool is_tight =
      size.is_fixed() || (factor != nullptr && factor->kind != Factor::Kind::Quotient);
  return is_tight ? cat(size) : cat("(", size, ")");
}

std::string factor_text(const Factor& factor, bool stands_alone) {
  switch (factor.kind) {
    case Factor::Kind::Symbol: {
      // Exporters name a size by its formula, which is only a label here.
      const bool is_word = factor.symbol->name.find_first_of(" +-*/") == std::string::npos;
      return is_word ? factor.symbol->name : cat("(", factor.symbol->name, ")");
    }
    case Factor::Kind::Quotient: {
      const std::string text = cat(operand_text(factor.a), " // ", operand_text(factor.b));
      return stands_alone ? text : cat("(", text, ")");
    }
    case Factor::Kind::Min: return cat("min(", factor.a, ", ", factor.b, ")");
    case Factor::Kind::Max: return cat("max(", factor.a, ", ", factor.b, ")");
    case Factor::Kind::Broadcast: return cat("broadcast(", factor.a, ", ", factor.b, ")");
    case Factor::Kind::Product: return cat(operand_text(factor.a), "*", operand_text(factor.b));
    case Factor::Kind::BitCeil: break;
  }
  return cat("bit_ceil(", factor.a, ")");
}

}  // namespace

const Symbol* Symbol::of(const std::string& name, Kind kind) {
  return shared_copy(Symbol{name, kind, 0}, [](const Symbol& a, const Symbol& b) {
    return std::tie(a.name, a.kind) < std::tie(b.name, b.kind);
  });
}

Dim Dim::of(const Symbol* symbol) { return factor_of({Factor::Kind::Symbol, symbol}); }

Dim Dim::of(Terms terms, std::int64_t constant) {
  std::ranges::sort(
      terms, [](const Term& a, const Term& b) { return std::is_lt(order_of_products(a, b)); });
  Sum sum;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant = saturated_sum(constant, term.coefficient);
    } else if (!sum.terms.empty() && sum.terms.back().factors == term.factors) {
      sum.terms.back().coefficient = saturated_sum(sum.terms.back().coefficient, term.coefficient);
    } else {
      sum.terms.push_back(std::move(term));
    }
  }
  std::erase_if(sum.terms, [](const Term& term) { return term.coefficient == 0; });
  Dim size(constant);
  if (sum.terms.empty()) return size;

  for (const Term& term : sum.terms) {
    for (const Factor* factor : term.factors) {
      sum.weight = std::min(sum.weight + weight_of(*factor), INT32_MAX / 4);
      add_symbols(std::array{factor->a, factor->b}, sum.symbols);
      if (factor->symbol != nullptr && std::ranges::count(sum.symbols, factor->symbol) == 0)
        sum.symbols.push_back(factor->symbol);
    }
  }
  size.sum_ = shared_copy(std::move(sum), [](const Sum& a, const Sum& b) {
    return std::is_lt(order_of(a.terms, b.terms));
  });
  return size;
}

std::int64_t Dim::fixed() const {
  if (!is_fixed()) throw std::logic_error(cat("the size ", *this, " is not fixed"));
  return constant_;
}

const Symbol* Dim::symbol() const {
  const Factor* factor = lone_factor(*this);
  return factor != nullptr ? factor->symbol : nullptr;
}

std::span<const Dim::Term> Dim::terms() const {
  return is_fixed() ? std::span<const Term>() : sum_->terms;
}

std::span<const Symbol* const> Dim::symbols() const {
  return is_fixed() ? std::span<const Symbol* const>() : sum_->symbols;
}

int Dim::weight() const { return is_fixed() ? 0 : sum_->weight; }

bool Dim::is_intricate() const { return weight() > heaviest_dim; }

std::size_t Dim::hash() const { return std::hash<const Sum*>()(sum_) * 31 + constant_; }

Dim& Dim::operator+=(Dim other) {
  constant_ = saturated_sum(constant_, other.constant_);
  if (is_fixed()) {
    sum_ = other.sum_;
  } else if (!other.is_fixed()) {
    Terms both = sum_->terms;
    both.insert(both.end(), other.terms().begin(), other.terms().end());
    *this = of(std::move(both), constant_);
  }
  return *this;
}

Dim& Dim::operator-=(Dim other) { return *this = *this == other ? 0 : *this + -other; }

Dim& Dim::operator*=(Dim other) {
  if (is_fixed() && other.is_fixed()) return *this = saturated_product(constant_, other.constant_);
  if (*this == 1 || other == 1) return *this = other == 1 ? *this : other;
  if (is_fixed() || other.is_fixed()) return *this = multiplied_out(*this, other);
  if (!is_intricate() && !other.is_intricate() &&
      terms().size() * other.terms().size() <= heaviest_dim) {
    if (const Dim sum = multiplied_out(*this, other); !sum.is_intricate()) return *this = sum;
  }
  return *this = symmetric_factor(Factor::Kind::Product, *this, other);
}

Division long_division(Dim a, Dim b) {
  if (b == 0) return {0, a};
  if (b == 1 || b == -1) return {a * b, 0};
  if (a.is_fixed() && b.is_fixed()) return {a.fixed() / b.fixed(), a.fixed() % b.fixed()};
  const Dim::Term lead = all_terms(b)[0];
  const auto is_divisible = [&](const Dim::Term& term) {
    return (lead.coefficient == -1 || term.coefficient / lead.coefficient != 0) &&
           std::ranges::includes(term.factors, lead.factors, precedes);
  };
  Division result{0, a};
  while (true) {
    const Terms terms = all_terms(result.remainder);
    const auto next = std::ranges::find_if(terms, is_divisible);
    if (next == terms.end()) return result;
    Dim::Term part{long_division(next->coefficient, lead.coefficient).quotient.fixed(), {}};
    std::ranges::set_difference(next->factors, lead.factors, std::back_inserter(part.factors),
                                precedes);
    const Dim step = Dim::of({part}, 0);
    const Dim taken = step * b;
    // Unless it is multiplied out, it does not cancel the term.
    if (taken.is_intricate() && !step.is_fixed() && !b.is_fixed()) return result;
    result = {result.quotient + step, result.remainder - taken};
  }
}

Dim operator/(Dim a, Dim b) {
  if (b == 0) return 0;
  if (b.is_fixed()) return b.fixed() > 0 ? divide_by_number(a, b.fixed()) : -a / -b;
  const auto [quotient, remainder] = long_division(a, b);
  return remainder == 0 ? quotient : factor_of({Factor::Kind::Quotient, nullptr, a, b});
}

Dim min(Dim a, Dim b) {
  return surely(a <= b) ? a : surely(b <= a) ? b : symmetric_factor(Factor::Kind::Min, a, b);
}

Dim max(Dim a, Dim b) {
  return surely(a >= b) ? a : surely(b >= a) ? b : symmetric_factor(Factor::Kind::Max, a, b);
}

Dim broadcast(Dim a, Dim b) {
  if (b == 1 || stretches_with(a, b) || surely(!equals(a, 1))) return a;
  if (a == 1 || stretches_with(b, a) || surely(!equals(b, 1))) return b;
  return symmetric_factor(Factor::Kind::Broadcast, a, b);
}

Dim bit_ceil(Dim size) {
  if (!size.is_fixed()) return factor_of({Factor::Kind::BitCeil, nullptr, size});
  const auto bounded =
      static_cast<std::uint64_t>(std::clamp(size.fixed(), std::int64_t{1}, INT64_MAX / 2));
  return static_cast<std::int64_t>(std::bit_ceil(bounded));
}

bool Dims::is_fixed() const { return std::ranges::all_of(*this, &Dim::is_fixed); }

Shape Dims::fixed() const {
  Shape shape(size());
  std::ranges::transform(*this, shape.begin(), &Dim::fixed);
  return shape;
}

Dim element_count(const Dims& shape) {
  std::int64_t known = 1;
  Dim open = 1;
  for (const Dim size : shape) {
    if (!size.is_fixed() || size == 0) {
      open *= size;
    } else if (size.fixed() < 0) {
      throw Error("shape ", shape, " has the negative size ", size);
    } else if (known = saturated_product(known, size.fixed()); known > most_elements) {
      throw Error("shape ", shape, " has too many elements (the limit is 2^56)");
    }
  }
  return open * known;
}

Dims row_major_strides(const Dims& shape) {
  Dims strides(shape.size(), Dim(1));
  for (std::size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

void add_symbols(std::span<const Dim> sizes, Symbols& symbols) {
  for (const Dim size : sizes) {
    for (const Symbol* symbol : size.symbols()) {
      if (std::ranges::find(symbols, symbol) == symbols.end()) symbols.push_back(symbol);
    }
  }
}

void append(std::string& out, const Dim& size) {
  if (size.is_fixed()) return append(out, size.fixed());
  Terms terms = all_terms(size);
  std::stable_partition(terms.begin(), terms.end(),
                        [](const Dim::Term& term) { return term.coefficient > 0; });
  for (const Dim::Term& term : terms) {
    const bool is_first = &term == terms.data();
    out += term.coefficient < 0 ? (is_first ? "-" : " - ") : (is_first ? "" : " + ");
    const std::string magnitude = cat(term.coefficient).substr(term.coefficient < 0 ? 1 : 0);
    std::vector<std::string> parts;
    if (magnitude != "1" || term.factors.empty()) parts.push_back(magnitude);
    for (const Factor* factor : term.factors)
      parts.push_back(factor_text(*factor, term.coefficient == 1 && term.factors.size() == 1));
    out += join(parts, "*");
  }
}

void append(std::string& out, const Dims& shape) {
  std::vector<std::string> sizes;
  for (const Dim size : shape) sizes.push_back(cat(size));
  out += cat("[", join(sizes), "]");
}

void append(std::string& out, const ValueType& type) { out += cat(type.dtype, type.shape); }

}  // namespace tsrun
