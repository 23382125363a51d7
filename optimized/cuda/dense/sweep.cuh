#pragma once

#include <initializer_list>

#include "dense/team.cuh"
#include "dense/unit.cuh"

namespace assay::cuda::ASSAY_BACKEND {

/// Unsplit units take one launch. Split ones take two, with each part's state stored in between.
enum class Phase : std::uint8_t { Whole, FoldParts, WriteParts };

/// A state as it lies in global memory: padded, so that one access moves it.
template <class State>
struct alignas(sizeof(State) <= 8 ? sizeof(State) : kPackBytes) Partial {
  State state;
};

/// Runs a program over every slice. A unit of one round stays in registers, and is read once.
template <class Program, Shape kShape>
struct Sweep : KernelShape {
  using ThreadShare = Unit<Program, kShape>;
  using State = typename Program::State;
  using Givens = typename Program::Givens;
  static constexpr int kSlices = ThreadShare::kSlices;
  static constexpr bool kAcross = ThreadShare::kAcross;
  static constexpr bool kIsShort = kShape == Shape::ShortRows;
  static constexpr bool kFolds = Program::kInputs > 0;
  static constexpr int kBlockBits = 8;
  static constexpr std::size_t kSharedBytes =
      kFolds && !kIsShort ? sizeof(State) * kSlices * kBlock : 0;

  /// The most resident blocks that leave each thread enough registers for the packs and states of a
  /// round.
  static constexpr int resident_blocks() {
    constexpr bool kIsLight = Program::kInputs <= 1 && sizeof(typename Program::Real) == 4;
    if (kIsShort) return kIsLight ? 4 : 3;
    return Program::kInputs <= 1 ? 2 : 1;
  }
  static constexpr int kResidentBlocks = resident_blocks();

  ASSAY_DEVICE void operator()() const {
    for (std::int64_t job = blockIdx.x; job < plan.tiles * parts; job += gridDim.x) {
      // Neighbouring blocks take neighbouring memory.
      std::int64_t tile = job;
      std::int64_t part = 0;
      if (!kIsShort && parts > 1) {
        tile = kAcross ? job % plan.tiles : job / parts;
        part = kAcross ? job / plan.tiles : job % parts;
      }
      run(tile, part);
    }
  }

  Program program;
  SweepPlan plan;
  typename ThreadShare::Operands operands;
  bool writes_per_slice;
  Phase phase;
  std::int64_t parts;
  std::int64_t rounds_per_part;
  Partial<State>* partials;

 private:
  ASSAY_DEVICE Partial<State>* partial(std::int64_t unit, std::int64_t part, int slice) const {
    return partials +
           (kAcross ? (part * kSlices + slice) * plan.units + unit : unit * plan.parts + part);
  }

  ASSAY_DEVICE void run(std::int64_t tile, std::int64_t part) const {
    const int unit_bits = kBlockBits - plan.team_bits;
    const BlockTeam team =
        kAcross ? BlockTeam{unit_bits, kBlockBits} : BlockTeam{0, plan.team_bits};
    const int thread = thread_number();
    const int member = thread >> team.low_bit & ((1 << plan.team_bits) - 1);
    const std::int64_t unit = (tile << unit_bits) + (kAcross ? thread & ((1 << unit_bits) - 1)
                                                             : thread >> plan.team_bits);
    const ThreadShare share(program, plan, operands, unit, member);

    Givens givens[kSlices]{};
    share.load_givens(givens);
    State states[kSlices];
    ASSAY_UNROLL
    for (State& state : states) state = program.identity();

    const std::int64_t begin = part * rounds_per_part;
    const std::int64_t end = kIsShort ? 1 : smaller(begin + rounds_per_part, plan.rounds);
    typename ThreadShare::Round round{};
    if constexpr (kFolds) {
      if (!kIsShort && phase == Phase::WriteParts) {
        merge_partials(unit, member, states);
      } else {
        ASSAY_NO_UNROLL
        for (std::int64_t number = begin; number < end; ++number) {
          share.load(number, round);
          ASSAY_UNROLL
          for (int s = 0; s < kSlices; ++s) {
            const State state = program.fold(ThreadShare::terms(round, s), givens[s]);
            states[s] = number == begin ? state : program.merge(states[s], state);
          }
        }
      }
      team.merge(program, states);
      if (!kIsShort && phase == Phase::FoldParts) {
        ASSAY_UNROLL
        for (int s = 0; s < kSlices; ++s) {
          store_if(member == 0 && unit < plan.units, partial(unit, part, s), {states[s]});
        }
        return;
      }
    }

    decltype(program.finish(states[0], givens[0], 0)) results[kSlices];
    ASSAY_UNROLL
    for (int s = 0; s < kSlices; ++s)
      results[s] = program.finish(states[s], givens[s], plan.slice_length);
    write(share, begin, end, round, results);
  }

  ASSAY_DEVICE void merge_partials(std::int64_t unit, int member, State (&states)[kSlices]) const {
    if (unit >= plan.units) return;
    const int team = 1 << plan.team_bits;
    ASSAY_NO_UNROLL
    for (std::int64_t part = member; part < plan.parts;) {
      State chains[kSlices];
      ASSAY_UNROLL
      for (State& chain : chains) chain = program.identity();
      ASSAY_NO_UNROLL
      for (int link = 0; link < 2 * kLongestChain && part < plan.parts; ++link, part += team) {
        ASSAY_UNROLL
        for (int s = 0; s < kSlices; ++s)
          chains[s] = program.merge(chains[s], load(partial(unit, part, s)).state);
      }
      ASSAY_UNROLL
      for (int s = 0; s < kSlices; ++s) states[s] = program.merge(states[s], chains[s]);
    }
  }

  template <class Result>
  ASSAY_DEVICE void write(const ThreadShare& share, std::int64_t begin, std::int64_t end,
                          typename ThreadShare::Round& round,
                          const Result (&results)[kSlices]) const {
    if constexpr (!Program::kMaps) {
      if (writes_per_slice) return share.store_per_slice(results);
    }
    // Backwards: the last round is still in registers, and those before it most likely in L2.
    ASSAY_NO_UNROLL
    for (std::int64_t number = end - 1; number >= begin; --number) {
      if constexpr (Program::kMaps) {
        if (!kIsShort && (number < end - 1 || phase == Phase::WriteParts))
          share.load(number, round);
        share.store(number, [&](int p, int i, int slice) {
          return program.map(results[slice], ThreadShare::values(round, p, i));
        });
      } else {
        share.store(number, [&](int, int, int slice) { return results[slice]; });
      }
    }
  }
};

template <Shape kShape, class Program>
void launch_sweep(Queue& queue, const Program& program, const SweepPlan& plan,
                  const DenseProblem& problem) {
  using Kernel = Sweep<Program, kShape>;
  Kernel kernel{{}, program, plan, {}, problem.operands[Program::kInputs].per_slice};
  std::ranges::transform(problem.operands, kernel.operands.at, &DenseOperand::address);
  const auto launch = [&](Phase phase, std::int64_t parts) {
    kernel.phase = phase;
    kernel.parts = parts;
    kernel.rounds_per_part = divide_up(plan.rounds, parts);
    launch_jobs(queue, kernel, plan.tiles * parts);
  };
  if (plan.parts == 1 || !Kernel::kFolds) return launch(Phase::Whole, plan.parts);
  kernel.partials =
      allocate<Partial<typename Kernel::State>>(queue, plan.units * Kernel::kSlices * plan.parts);
  launch(Phase::FoldParts, plan.parts);
  launch(Phase::WriteParts, kernel.writes_per_slice ? 1 : plan.writing_parts);
}

struct SweepOperands {
  std::initializer_list<const TensorView*> inputs;
  const OutputView& output;
  bool output_is_per_slice = false;
  std::initializer_list<const TensorView*> givens;
};

template <class Program>
void sweep(Queue& queue, const Program& program, DimMask dims, const SweepOperands& views) {
  if (views.output.numel() == 0) return;
  const TensorView output = views.output;
  std::vector<DenseOperand> operands;
  for (const TensorView* view : views.inputs) operands.push_back({view, queue.input(*view)});
  operands.push_back({&output, queue.output(views.output), views.output_is_per_slice});
  for (const TensorView* view : views.givens) operands.push_back({view, queue.input(*view), true});

  const DenseProblem problem{operands, dims, Program::Data::kWidth > 1, queue.processors(),
                             sizeof(Partial<typename Program::State>)};
  const SweepPlan plan = make_plan(problem);
  switch (plan.shape) {
    case Shape::ShortRows: return launch_sweep<Shape::ShortRows>(queue, program, plan, problem);
    case Shape::Rows: return launch_sweep<Shape::Rows>(queue, program, plan, problem);
    case Shape::Columns: return launch_sweep<Shape::Columns>(queue, program, plan, problem);
  }
}

/// The same for `Program<Format>{options...}`, in the format of the output.
template <template <class> class Program, class... Options>
void sweep_floats(Queue& queue, DimMask dims, const SweepOperands& views, Options... options) {
  with_format(views.output.dtype, [&]<class Format>(Format) {
    sweep(queue, Program<Format>(options...), dims, views);
  });
}

}  // namespace assay::cuda::ASSAY_BACKEND
